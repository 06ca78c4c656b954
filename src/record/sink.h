/*
 * Compresses and writes chunks on a thread of its own, so that a slow disk does not stop the rings being drained.
 * It keeps the file within its limits. When it can write no more, it closes the recording with the reason.
 */
#pragma once

#include <sched.h>

#include "record/options.h"
#include "record/trace_file.h"
#include "trace/chunk.h"

struct sink;

/* The thread's first job is to give the file its name, which can wait for the disk too. */
struct sink *sink_start(struct trace_file *file, const struct record_options *options, struct error *error);

/* Returns true, once, when that is over, or false after `patience` nanoseconds. A failure is a stop reason. */
bool sink_wait_for_name(struct sink *sink, u64 patience);

/* For trace_writer_handing_to. It waits only when the queue is full. */
void sink_take(void *context, struct chunk *chunk);

/* Waits until all that it was given is in the file. */
void sink_wait(struct sink *sink);

/* Keeps its thread to `cpus`, and those that help it when it is behind to `helping`. */
void sink_move(struct sink *sink, const cpu_set_t *cpus, const cpu_set_t *helping);

/* Why it has stopped writing, or NULL. */
const char *sink_stop_reason(struct sink *sink);
u64 sink_size(struct sink *sink);

/* Waits, ends the thread and frees the sink. */
void sink_close(struct sink *sink);
