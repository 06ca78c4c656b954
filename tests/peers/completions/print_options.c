/* Preloaded into a command, this prints the options that it would parse, with a colon if one takes a value. */
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

int print_options(int count, char **words, const char *letters, const struct option *options) __asm__("getopt_long");

int print_options(int count, char **words, const char *letters, const struct option *options)
{
    (void)count;
    (void)words;
    for (; *letters; letters++) {
        if (isalnum((unsigned char)*letters))
            printf("-%c%s\n", *letters, letters[1] == ':' ? ":" : "");
    }
    for (; options->name; options++)
        printf("--%s%s\n", options->name, options->has_arg == required_argument ? ":" : "");
    exit(0);
}
