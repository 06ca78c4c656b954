/* What a report is. Each has a file in report/reports/ and a row in report/report.c. */
#pragma once

#include "decode/decoder.h"
#include "report/sheet.h"

struct analysis;
struct connect;
struct span;
struct task;

/* Something that a report reads, which ktrace records with `point` and lkst as `event`. Either may be 0. */
struct need {
    const char *what;
    u32 point;
    u32 event;
};

/* Every function but `print` may be NULL. `state` is `size` zeroed bytes, and the analysis owns all that it holds. */
struct report {
    const char *name;
    const char *answers;
    struct need needs[3];
    size_t size;
    void (*begin)(void *state, struct analysis *analysis);

    /* A call that returned or never will, and any other record. Only `chosen` ones count; the rest are for context. */
    void (*call)(void *state, const struct event *event, struct task *task, bool chosen);
    void (*record)(void *state, const struct event *event, struct task *task, bool chosen);

    /* A chosen connect, once its outcome is known or never will be. */
    void (*connect)(void *state, const struct connect *connect);

    /* A stretch of a task's or a CPU's time, chosen or not. */
    void (*span)(void *state, const struct span *span);

    /* The kernel's events stop here, perhaps for good: what is pending has lasted until now. */
    void (*pause)(void *state);

    /* After the last record and before any output: the moment to add blind spots. */
    void (*end)(void *state);
    void (*print)(void *state, struct sheet *sheet);

    bool must_be_whole; /* a blind spot makes it fail */

    /* For speed, since calls through these pointers are much of the work. Each, unless it is empty, narrows one above.
     */
    bool (*only_calls)(const struct abi_call *row); /* of those that succeed */
    u8 only_events[8];                              /* the kernel's, and no other record */
    u32 only_spans;                                 /* a bit for each enum span_kind, or SPANS_UNINTERRUPTIBLE */
};

extern const struct report report_summary, report_errors, report_files, report_io, report_syscalls, report_slow,
    report_tree, report_net, report_audit, report_diff, report_sched, report_irq, report_block, report_locks,
    report_timers, report_memory, report_ipc, report_wait;

/* In the order of the manual, then NULL. */
extern const struct report *const reports[];

/* NULL if there is none of that name. */
const struct report *report_named(const char *name);

/* Prints a report that the analysis was asked for, blind spots first. */
void report_print(const struct report *report, struct analysis *analysis, struct sheet *sheet);
