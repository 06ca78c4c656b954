#include "record/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/units.h"
#include "record/seal_queue.h"
#include "trace/pack.h"
#include "trace/scanner.h"

#define CLOSING_ROOM (2 * KIB) /* for the chunk that says why the trace stops */
#define SPARE_LIMIT (64 * MIB)

struct sink {
    pthread_t thread;
    struct seal_queue *queue;
    sem_t named; /* posted when the thread has tried to give the file its name */

    /* Written by the thread alone. */
    struct trace_file *file;
    u64 max_size, keep_size;
    u64 size, freed;
    bool stopped;
    struct error reason;
    u64 *checkpoints; /* offsets, where the file may be trimmed */
    size_t checkpoint_count;
};

static int check_limit(struct sink *sink, u64 needed, u64 limit, const char *what)
{
    struct buffer size = {0};

    if (!limit || needed + CLOSING_ROOM <= limit)
        return 0;
    units_print_size(&size, limit);
    error_set(&sink->reason, "%s has reached %s of %s", sink->file->path, what, buffer_string(&size));
    buffer_free(&size);
    return -1;
}

/* Leaves others a fiftieth of the file system, or SPARE_LIMIT if that is less. */
static int check_space(struct sink *sink, u64 coming)
{
    struct statvfs system;

    if (!sink->file->regular || fstatvfs(sink->file->fd, &system) < 0 || system.f_blocks == 0)
        return 0;
    u64 spare = MINIMUM(system.f_blocks * system.f_frsize / 50, SPARE_LIMIT) + 2 * system.f_frsize;
    if (system.f_bavail * system.f_frsize < spare + coming)
        return error_set(&sink->reason, "the file system of %s is nearly full", sink->file->path);
    return 0;
}

/* Frees what a live view has read. Where that cannot be done, it counts as still waiting. */
static int check_backlog(struct sink *sink, u64 coming)
{
    off_t read_to = sink->file->watcher < 0 ? -1 : lseek(sink->file->watcher, 0, SEEK_CUR);

    if (read_to < 0)
        return 0;
    if ((u64)read_to >= sink->freed + MIB &&
        fallocate(sink->file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, read_to) == 0)
        sink->freed = read_to;
    return check_limit(sink, sink->size + coming - sink->freed, LIVE_BACKLOG_LIMIT, "its limit");
}

/* Cuts the file to three quarters of its limit, at a checkpoint, when the next chunk would pass the limit. */
static int keep_to_size(struct sink *sink, const struct sealed_chunk *chunk)
{
    size_t first = 0, coming = chunk->bytes.length;

    if (!sink->keep_size)
        return 0;
    if (chunk->header.flags & CHUNK_CHECKPOINT)
        *ARRAY_APPEND(sink->checkpoints, sink->checkpoint_count) = sink->size;
    if (sink->size + coming + CLOSING_ROOM <= sink->keep_size)
        return 0;
    while (first + 1 < sink->checkpoint_count &&
           sink->size + coming - sink->checkpoints[first] > sink->keep_size / 4 * 3)
        first++;
    u64 start = sink->checkpoints[first];
    if (start > 0 && trace_file_trim(sink->file, start, sink->size, &sink->reason) < 0)
        return -1;
    sink->checkpoint_count -= first;
    for (size_t i = 0; i < sink->checkpoint_count; i++)
        sink->checkpoints[i] = sink->checkpoints[first + i] - start;
    __atomic_store_n(&sink->size, sink->size - start, __ATOMIC_RELAXED);
    return 0;
}

static int write_sealed(struct sink *sink, const struct buffer *sealed, struct error *error)
{
    if (io_write_all(sink->file->fd, sealed->data, sealed->length) == 0) {
        __atomic_store_n(&sink->size, sink->size + sealed->length, __ATOMIC_RELAXED);
        return 0;
    }
    error_system(error, "cannot write to %s", sink->file->path);
    /* Part of a chunk is of no use. If it cannot be taken back, readers skip it. */
    if (sink->file->folder >= 0 && ftruncate(sink->file->fd, (off_t)sink->size) < 0)
        sink->file->regular = false;
    return -1;
}

/* Writes a closing chunk, with the reason, in the place of one that could not be written. */
static void close_recording(struct sink *sink, const struct sealed_chunk *refused)
{
    struct {
        struct record_text header;
        char text[sizeof(sink->reason.text) + 32];
    } notice = {.header = {.record = {.kind = RECORD_FACT,
                                      .flags = RECORD_UNSEQUENCED,
                                      .cpu = RECORD_NO_CPU,
                                      .time = refused->header.first_time,
                                      .code = FACT_NOTICE},
                           .start = sizeof(notice.header)}};
    struct pack_state *state = memory_new(sizeof(*state));
    struct chunk closing = {.header = refused->header};
    u8 *to = (u8 *)buffer_reserve(&closing.packed, sizeof(notice) + PACK_OVERHEAD);
    struct chunk_codec codec = {0};
    struct buffer sealed = {0};
    struct error ignored;

    notice.header.record.size = stpcpy(stpcpy(notice.text, "tracing stopped: "), sink->reason.text) - (char *)&notice;
    closing.packed.length = pack_record(state, to, &notice.header.record) - to;
    closing.header.flags = CHUNK_FINAL;
    closing.header.last_time = closing.header.first_time;
    closing.header.record_count = 1;
    if (chunk_seal(&codec, &closing, CHUNK_SMALL, &sealed, &ignored) == 0)
        write_sealed(sink, &sealed, &ignored);
    chunk_codec_free(&codec);
    buffer_free(&sealed);
    buffer_free(&closing.packed);
    free(state);
}

static void write_chunk(struct sink *sink, const struct sealed_chunk *chunk)
{
    size_t coming = chunk->bytes.length;

    if (chunk->error)
        sink->reason = *chunk->error;
    if (chunk->error || check_limit(sink, sink->size + coming, sink->max_size, "its --max-size") < 0 ||
        keep_to_size(sink, chunk) < 0 || check_backlog(sink, coming) < 0 || check_space(sink, coming) < 0 ||
        write_sealed(sink, &chunk->bytes, &sink->reason) < 0) {
        close_recording(sink, chunk);
        __atomic_store_n(&sink->stopped, true, __ATOMIC_RELEASE);
    }
}

static void *run(void *context)
{
    struct sink *sink = context;

    if (trace_file_install(sink->file, &sink->reason) < 0)
        __atomic_store_n(&sink->stopped, true, __ATOMIC_RELEASE);
    sem_post(&sink->named);
    for (const struct sealed_chunk *chunk; (chunk = seal_queue_next(sink->queue));)
        if (!sink->stopped)
            write_chunk(sink, chunk);
    return NULL;
}

/* A trace that is appended to can also be trimmed where its earlier recordings allow. */
static void find_checkpoints(struct sink *sink)
{
    struct scanner scanner;

    lseek(sink->file->fd, 0, SEEK_SET);
    scanner_init(&scanner, fcntl(sink->file->fd, F_DUPFD_CLOEXEC, 0));
    while (scanner_next(&scanner) == SCAN_CHUNK)
        if (scanner.header.flags & CHUNK_CHECKPOINT)
            *ARRAY_APPEND(sink->checkpoints, sink->checkpoint_count) = scanner.chunk_offset;
    scanner_free(&scanner);
}

struct sink *sink_start(struct trace_file *file, const struct record_options *options, struct error *error)
{
    struct sink *sink = memory_new(sizeof(*sink));
    struct stat status;

    sink->file = file;
    sink->max_size = options->max_size;
    sink->keep_size = options->keep_size;
    sink->size = file->regular && fstat(file->fd, &status) == 0 ? status.st_size : 0;
    if (sink->keep_size && sink->size)
        find_checkpoints(sink);
    sink->queue = seal_queue_new();
    sem_init(&sink->named, 0, 0);
    errno = pthread_create(&sink->thread, NULL, run, sink);
    if (errno == 0)
        return sink;
    error_system(error, "cannot start the writing thread");
    seal_queue_free(sink->queue);
    free(sink->checkpoints);
    free(sink);
    return NULL;
}

void sink_take(void *context, struct chunk *chunk)
{
    struct sink *sink = context;

    seal_queue_add(sink->queue, chunk);
}

bool sink_wait_for_name(struct sink *sink, u64 patience)
{
    u64 end = io_clock(CLOCK_MONOTONIC) + patience;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};

    return sem_clockwait(&sink->named, CLOCK_MONOTONIC, &deadline) == 0;
}

void sink_wait(struct sink *sink)
{
    seal_queue_wait(sink->queue);
}

void sink_move(struct sink *sink, const cpu_set_t *cpus, const cpu_set_t *helping)
{
    seal_queue_move(sink->queue, helping);
    pthread_setaffinity_np(sink->thread, sizeof(*cpus), cpus);
}

const char *sink_stop_reason(struct sink *sink)
{
    return __atomic_load_n(&sink->stopped, __ATOMIC_ACQUIRE) ? sink->reason.text : NULL;
}

u64 sink_size(struct sink *sink)
{
    return __atomic_load_n(&sink->size, __ATOMIC_RELAXED);
}

void sink_close(struct sink *sink)
{
    if (!sink)
        return;
    seal_queue_close(sink->queue);
    pthread_join(sink->thread, NULL);
    seal_queue_free(sink->queue);
    free(sink->checkpoints);
    free(sink);
}
