/* Typed values in the C-like syntax that strace uses, which kdump's STRU lines use too. */
#pragma once

#include "decode/value.h"
#include "output/display.h"

struct syntax {
    struct buffer *out;
    enum abi_id abi;
    size_t limit; /* on the bytes of a string and the elements of an array */
    bool whole_arrays;
    enum display_hex hex;
    u8 descriptors; /* as in struct display */
    bool colour;
    bool numeric; /* no symbols */
    bool names;   /* of users and groups, and dates */
};

void syntax_value(const struct syntax *syntax, const struct value *value);

/* The children of a structure or array, without its brackets. */
void syntax_children(const struct syntax *syntax, const struct value *parent);

/* A call's arguments from `first` up to `end`, which may be NULL, with a comma before that. Returns how many. */
size_t syntax_arguments(const struct syntax *syntax, const struct value *first, const struct value *end);

/* Appends "<name>" for a file that is known, if descriptors are to be named. */
void syntax_file(const struct syntax *syntax, const struct file *file);

#define COLOUR_CALL "\033[1m"
#define COLOUR_TEXT "\033[32m"
#define COLOUR_FILE "\033[36m"
#define COLOUR_ERROR "\033[31m"
#define COLOUR_NOTICE "\033[33m"
#define COLOUR_END "\033[0m"

static inline void syntax_colour(const struct syntax *syntax, const char *colour)
{
    if (syntax->colour)
        buffer_text(syntax->out, colour);
}
