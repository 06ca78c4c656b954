/* Stacks with weights, as folded lines or as a flame graph. A zeroed flame is empty and ready. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

struct flame {
    struct map stacks;    /* the weight, by the frames joined with ';' */
    struct buffer frames; /* of the stack being built */
};

/* Adds a frame, outermost first. A ';' in it becomes ':', and what is not printable is escaped. */
void flame_push(struct flame *flame, const char *frame);

/* Ends the stack being built. Equal stacks add up. */
void flame_add(struct flame *flame, u64 weight);

/* A line for each stack, in order of name: "main;parse;read 12". */
void flame_print_folded(struct buffer *out, const struct flame *flame);

/* An SVG that needs no other file. In a browser a click zooms, and a search marks frames. */
void flame_print_svg(struct buffer *out, const struct flame *flame, const char *title);

void flame_free(struct flame *flame);
