/* The span of time that --since and --until choose. A zeroed window holds all time. */
#pragma once

#include "base/error.h"

enum moment_kind {
    MOMENT_NONE,
    MOMENT_ABSOLUTE,    /* nanoseconds since the epoch */
    MOMENT_TIME_OF_DAY, /* since local midnight, on the day that puts it in the trace, or else nearest to it */
    MOMENT_FROM_START,
    MOMENT_FROM_END,
};

struct moment {
    enum moment_kind kind;
    s64 value;
};

struct window {
    struct moment since, until;
};

/* Parses 03:10, 03:10:59.5, an ISO 8601 date with or without a time and a zone, +2s or -5m. */
int moment_parse(const char *text, struct moment *moment, struct error *error);

/*
 * Makes both moments absolute by reading the traces, if either needs that. Standard input or a pipe cannot be read
 * twice: there a moment from the end is an error, and window_holds takes the first time that it sees for the start.
 */
int window_prepare(struct window *window, const char *const paths[], size_t count, struct error *error);

static inline bool window_is_set(const struct window *window)
{
    return window->since.kind || window->until.kind;
}

/* Whether a time, in nanoseconds since the epoch, is in the window. Both ends are. */
bool window_holds(struct window *window, s64 time);
