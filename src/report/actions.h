/* What a call, or an io_uring operation, does to files. */
#pragma once

#include "report/analysis.h"

enum action {
    ACTION_OPENED,
    ACTION_READ,
    ACTION_MAPPED,
    ACTION_RUN,

    /* These are changes. */
    ACTION_WRITABLE, /* opened for writing */
    ACTION_MADE,
    ACTION_MADE_IF_ABSENT,
    ACTION_TRUNCATED,
    ACTION_WRITTEN,
    ACTION_COPIED_INTO,
    ACTION_SHARED, /* mapped so that stores reach it, now or after an mprotect */
    ACTION_RING_WRITTEN,
    ACTION_ALTERED,
    ACTION_MOVED_AWAY,
    ACTION_MOVED_HERE,
    ACTION_REMOVED,
    ACTION_LIMIT
};

#define ACTIONS_THAT_CHANGE (~0U << ACTION_WRITABLE)

struct file_action {
    const char *path;  /* NULL if the trace does not say which file */
    u32 actions;       /* a bit for each enum action */
    u64 bytes;         /* read or written */
    const char *other; /* the other name in a rename or link */
};

/* Fills in what a call that succeeded did, and returns how many files that was. Pipes and sockets are not files. */
size_t actions_of_call(struct analysis *analysis, const struct call *call, struct file_action actions[2]);

/* The same for the submission of an io_uring operation on a descriptor. */
size_t actions_of_ring(struct analysis *analysis, const struct event *event, struct file_action actions[1]);

/* Whether the operation names its file or address in memory, which is not recorded, and may change or contact it. */
bool actions_ring_is_opaque(const struct event *event);

/* "made, written". */
const char *actions_text(struct analysis *analysis, u32 actions);
