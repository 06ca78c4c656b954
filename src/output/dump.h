/* Reads a trace through the decoder, chooses among its events, and hands those to a format. */
#pragma once

#include "decode/filter.h"
#include "decode/window.h"
#include "output/output.h"
#include "output/summary.h"

/* Loss and notices are shown whatever is chosen. */
struct selection {
    u32 points;  /* enum point */
    u32 classes; /* a bit for each enum event_class; 0 for all */
    u32 id;      /* of a process or thread; 0 for all */
    struct filter filter;
    struct window window;
};

/* What the trace lacks, as far as it has been read. */
struct dump_losses {
    u64 records, skipped, threads; /* by enum lost_cause */
    u64 shed;                      /* blobs */
};

struct dump {
    /* The caller sets these, and `setup`'s sink, path and display. */
    const struct output_format *format; /* format_nothing for a summary alone */
    struct selection *selection;
    struct output_setup setup;
    struct summary *summary; /* counts the chosen calls; may be NULL */

    struct dump_losses losses;
    struct trace_reader *reader;
    struct decoder *decoder;
    struct event_types event_types;
    void *output;
    u64 now;        /* the latest time so far */
    u32 recorded;   /* the recording's points */
    bool attaching; /* calls that were in progress at an attach are still to be shown */
    bool plain;     /* nothing is chosen but by point */
};

/* The reader stays the caller's. */
int dump_open(struct dump *dump, struct trace_reader *reader, struct error *error);

/* Goes on until something other than a record comes, or the sink fails, which gives TRACE_END. The sink is flushed. */
enum trace_step dump_run(struct dump *dump);

/*
 * Has the format show, once each, the chosen calls that began `patience` before `now` and have not returned, and
 * flushes it. Call it when dump_run gives TRACE_IDLE, with the time up to which the trace is complete.
 */
void dump_show_blocked(struct dump *dump, u64 now, u64 patience);

/* Finishes the output, and frees what dump_open made. */
int dump_close(struct dump *dump, struct error *error);

/* Appends a sentence on what was lost, unless nothing was. */
void dump_describe_losses(struct buffer *out, const struct dump_losses *losses);
