/* Turns context switches, wakings and interrupts into spans of what each task and CPU was doing. */
#pragma once

#include "report/analysis.h"

struct span {
    enum span_kind kind;
    struct task *task;
    u16 cpu; /* that it ran on, or next ran on; RECORD_NO_CPU if unknown */
    u64 start, end;
    bool open;            /* it had not ended */
    bool uninterruptible; /* of SPAN_BLOCKED */
    bool idle;            /* it was asleep for want of work, or in a call that is not known */
    const char *what;     /* the handler's name, or what the task was blocked on */
    const char *by;       /* who woke it, or who had the CPU for most of its wait; NULL if unknown */
};

/* Its length inside the user's window. */
u64 span_length(const struct analysis *analysis, const struct span *span);

struct scheduler *scheduler_new(struct analysis *analysis);
void scheduler_note(struct scheduler *scheduler, const struct event *event, struct task *task);

/* Gives every span that has not ended, as open. */
void scheduler_pause(struct scheduler *scheduler);

/* Events are missing: no span goes on across this moment. */
void scheduler_break(struct scheduler *scheduler);

/* Whether the record's CPU is inside an interrupt, so that the record is not its thread's doing. */
bool scheduler_in_interrupt(struct scheduler *scheduler, const struct record *record);
