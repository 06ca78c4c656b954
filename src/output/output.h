/* What a format is: a consumer of the decoder's events that writes them out. output/formats.c lists them. */
#pragma once

#include "base/error.h"
#include "decode/decoder.h"
#include "output/display.h"
#include "trace/event.h"

/* Where text goes. Writing remembers the first failure in text.write_error. */
struct sink {
    struct buffer text;
    int fd; /* negative to keep everything in `text` */
};

#define SINK_BATCH (64 * KIB)

static inline void sink_flush(struct sink *sink)
{
    if (sink->fd >= 0 && sink->text.length)
        buffer_flush(&sink->text, sink->fd);
}

/* Call it between lines. */
static inline void sink_flush_if_full(struct sink *sink)
{
    if (UNLIKELY(sink->text.length >= SINK_BATCH))
        sink_flush(sink);
}

struct output_setup {
    struct sink *sink;
    const char *path; /* of -o, for a format that opens its own files; else NULL */
    const struct display *display;
    u32 id; /* of the only process or thread that is shown; 0 for all */
    const struct decoder *decoder;
    struct event_types *event_types; /* for event_types_find */
    const struct trace_reader *reader;
    const struct trace_position *position; /* kept current by the reader */
};

static inline bool output_shows(u32 id, const struct thread *thread)
{
    return !id || id == thread->pid || id == thread->tid;
}

struct output_format {
    const char *name;
    bool whole_calls; /* it shows a call at its end, so it needs the blobs kept until then */
    bool descriptors; /* it always needs descriptors followed */
    bool own_files;   /* it writes to `path`, not to the sink */
    bool binary;      /* it is not for a terminal */
    bool task_states; /* it shows when a task ran, so it needs the events of others that wake it or switch to it */

    /* `setup` outlives the result. Returns NULL on failure. */
    void *(*open)(const struct output_setup *setup, struct error *error);
    void (*take)(void *output, const struct event *event);

    /* These may be NULL. Part of the trace is missing here; the thread is still in its call; reading may now wait. */
    void (*damage)(void *output, const char *sentence, u64 now);
    void (*blocked)(void *output, struct thread *thread);
    void (*flush)(void *output);

    /* Writes what remains and frees the output. Returns -1 on a failure that the sink does not hold. */
    int (*close)(void *output, struct error *error);
};

extern const struct output_format format_kdump, format_strace, format_json, format_json_calls, format_nothing,
    format_perfetto, format_ctf;

/* NULL, with the known names in the message, if there is no such format. */
const struct output_format *output_format_find(const char *name, struct error *error);
