/*
 * The queue between the thread that packs chunks and the one that writes them. Chunks come out sealed and in order.
 * The writing thread seals them itself while it keeps up. When it falls behind it compresses less, and then helpers
 * join in. On a full machine they take their time from the traced program, which is the only back-pressure
 * that there can be.
 */
#pragma once

#include <sched.h>

#include "trace/chunk.h"

struct seal_queue;

struct sealed_chunk {
    struct chunk_header header;
    struct buffer bytes;
    struct error *error; /* NULL unless it could not be sealed */
};

/* The helpers have the priority and the CPUs that the caller has now. */
struct seal_queue *seal_queue_new(void);

/* Keeps the helpers to these CPUs. */
void seal_queue_move(struct seal_queue *queue, const cpu_set_t *cpus);

/* Takes the chunk's buffer and leaves an empty one. It waits only when the queue is full. */
void seal_queue_add(struct seal_queue *queue, struct chunk *chunk);

/* Waits until the writing thread is done with all that was added. */
void seal_queue_wait(struct seal_queue *queue);

/* Says that nothing more will be added. */
void seal_queue_close(struct seal_queue *queue);

/* For the writing thread: is done with the last chunk, and waits for the next. NULL once it is closed and empty. */
const struct sealed_chunk *seal_queue_next(struct seal_queue *queue);

/* After seal_queue_next has returned NULL, or was never called. */
void seal_queue_free(struct seal_queue *queue);
