/*
 * What was already so when tracing began: a process's command line, folder and descriptors, and its threads' states.
 * They are read just before the hooks start and checked just after, so that none is older than the trace. Each is
 * written after the first RECORD_TASK of its process or thread. A zeroed collection is empty and ready.
 */
#pragma once

#include "base/map.h"
#include "kernel/ring_set.h"

struct facts {
    struct map processes, threads; /* from an id to its facts */
};

/* Reads a running thread's facts, and its process's if they are not yet here. `stack` is as in FACT_KERNEL_STACK. */
void facts_gather_thread(struct facts *facts, u32 pid, u32 tid, const char *stack, size_t stack_length);

/* Reads what a held child will pass on to its program. These are written as state, which kdump does not print. */
void facts_gather_launched(struct facts *facts, u32 pid, int pidfd);

/* Drops each link that has changed since it was read, and those left unchecked when the rings begin to fill. */
void facts_check(struct facts *facts, const struct ring_set *rings);

/* Hands over and forgets the facts that wait for this record. */
void facts_write(struct facts *facts, const struct record *task, ring_consumer *consume, void *context);
void facts_free(struct facts *facts);
