/* kdump's command line. */
#pragma once

#include "output/dump.h"

struct options {
    const char *input;
    const char *output; /* NULL for standard output */
    bool follow;
    const struct output_format *format;
    struct selection selection;
    struct display display;
};

/* Ends the program on a mistake, and after --help or --version. */
void options_parse(struct options *options, int argc, char *argv[]);
