/* What calls mean, for the reports that share a judgement of them. Texts come from analysis_text. */
#pragma once

#include "report/series.h"

/* When an ended call ran. One whose end or beginning was lost is untimed. */
static inline struct occurrence calls_occurrence(const struct analysis *analysis, const struct event *event,
                                                 const struct task *task)
{
    const struct call *call = event->call;
    u8 flags = call->entry.record.flags;
    struct occurrence when = {.task = task, .open = !call->returned, .failed = call_errno(call) != 0};

    when.end = call->returned ? call->end + analysis->recording->shift : analysis->now;
    when.start = call->entered ? analysis_time(analysis, &call->entry.record) : when.end;
    when.partial = flags & RECORD_IN_PROGRESS;
    when.untimed = !call->entered || flags & RECORD_REBUILT ||
                   (when.open && (event->cause >= UNFINISHED_LOST || call_classes(call) & CLASS_NO_RETURN));
    if (when.untimed && when.open)
        when.end = when.start;
    return when;
}

const char *calls_name(struct analysis *analysis, const struct call *call);

/* A file's path, a socket's peer, or "pipe"; NULL for a NULL or unknown file. Accepted sockets have no peer's port. */
const char *calls_file_name(struct analysis *analysis, struct file *file);
bool calls_was_accepted(const struct file *file);

/* Keeps sockets' names true. The analysis gives it each network call before the reports see that. */
void calls_rename_socket(struct analysis *analysis, const struct call *call);

/* The call's `nth` path, made absolute, and the address that it was given or that it got; NULL for none. */
const char *calls_path(struct analysis *analysis, const struct call *call, size_t nth);
const char *calls_address(struct analysis *analysis, const struct call *call, size_t message);

/* Whether the call renames or links one path to another. */
bool calls_joins_paths(const struct call *call);

/* What the call is about: its path or two, address or file; NULL for none. And that after the call's name. */
const char *calls_target(struct analysis *analysis, const struct call *call);
const char *calls_subject(struct analysis *analysis, const struct call *call);

/* The call's arguments and result, in the analysis's scratch buffer. */
const char *calls_describe(struct analysis *analysis, const struct event *event);

/* The call's error; 0 for none, and for a restart. */
int calls_failure(const struct call *call);
const char *calls_error_name(struct analysis *analysis, int error);

/* Whether programs get this error from this call in the ordinary course of things. */
bool calls_is_routine(const struct call *call, int error);

/* Learns which futexes are not locks. The analysis gives it each futex call before the reports see that. */
void calls_note_futex(struct analysis *analysis, const struct call *call);

/* Whether the call waits for a mutex that another thread holds, or for a file lock. */
bool calls_is_lock_wait(const struct analysis *analysis, const struct call *call);
bool calls_may_wait_for_lock(const struct abi_call *row);

/* Whether the call waits for something to do, so that a long one is not a slow one. */
bool calls_is_idle(const struct analysis *analysis, const struct call *call);

/* The positions of the descriptors that the call reads and writes; -1 for none. */
void calls_transfer(const struct call *call, int *from, int *to);
