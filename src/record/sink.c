#include "record/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/units.h"
#include "trace/pack.h"
#include "trace/scanner.h"

#define QUEUE_LENGTH 96
#define CLOSING_ROOM (2 * KIB) /* for the chunk that says why the trace stops */
#define SPARE_LIMIT (64 * MIB)

struct sink {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chunk queue[QUEUE_LENGTH];
    size_t first, count;
    struct buffer unused[QUEUE_LENGTH + 1]; /* the last one freed is reused first, so few are ever touched */
    size_t unused_count;
    bool closing;

    /* Written by the thread alone. */
    struct trace_file *file;
    u64 max_size, keep_size;
    u64 size, freed;
    bool stopped;
    struct error reason;
    u64 *checkpoints; /* offsets, where the file may be trimmed */
    size_t checkpoint_count;
    bool disk_is_slower;
    struct chunk_codec codec;
    struct buffer sealed;
};

static int check_limit(struct sink *sink, u64 used, u64 limit, const char *what)
{
    struct buffer size = {0};

    if (!limit || used + sink->sealed.length + CLOSING_ROOM <= limit)
        return 0;
    units_print_size(&size, limit);
    error_set(&sink->reason, "%s has reached %s of %s", sink->file->path, what, buffer_string(&size));
    buffer_free(&size);
    return -1;
}

/* Leaves others a fiftieth of the file system, or SPARE_LIMIT if that is less. */
static int check_space(struct sink *sink)
{
    struct statvfs system;

    if (!sink->file->regular || fstatvfs(sink->file->fd, &system) < 0 || system.f_blocks == 0)
        return 0;
    u64 spare = MINIMUM(system.f_blocks * system.f_frsize / 50, SPARE_LIMIT) + 2 * system.f_frsize;
    if (system.f_bavail * system.f_frsize < spare + sink->sealed.length)
        return error_set(&sink->reason, "the file system of %s is nearly full", sink->file->path);
    return 0;
}

/* Frees what a live view has read. Where that cannot be done, it counts as still waiting. */
static int check_backlog(struct sink *sink)
{
    off_t read_to = sink->file->watcher < 0 ? -1 : lseek(sink->file->watcher, 0, SEEK_CUR);

    if (read_to < 0)
        return 0;
    if ((u64)read_to >= sink->freed + MIB &&
        fallocate(sink->file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, read_to) == 0)
        sink->freed = read_to;
    return check_limit(sink, sink->size - sink->freed, LIVE_BACKLOG_LIMIT, "its limit");
}

/* Cuts the file to three quarters of its limit, at a checkpoint, when the next chunk would pass the limit. */
static int keep_to_size(struct sink *sink, const struct chunk *chunk)
{
    size_t first = 0;

    if (!sink->keep_size)
        return 0;
    if (chunk->header.flags & CHUNK_CHECKPOINT)
        *ARRAY_APPEND(sink->checkpoints, sink->checkpoint_count) = sink->size;
    if (sink->size + sink->sealed.length + CLOSING_ROOM <= sink->keep_size)
        return 0;
    while (first + 1 < sink->checkpoint_count &&
           sink->size + sink->sealed.length - sink->checkpoints[first] > sink->keep_size / 4 * 3)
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

static int write_sealed(struct sink *sink, struct error *error)
{
    if (io_write_all(sink->file->fd, sink->sealed.data, sink->sealed.length) == 0) {
        __atomic_store_n(&sink->size, sink->size + sink->sealed.length, __ATOMIC_RELAXED);
        return 0;
    }
    error_system(error, "cannot write to %s", sink->file->path);
    /* Part of a chunk is of no use. If it cannot be taken back, readers skip it. */
    if (sink->file->folder >= 0 && ftruncate(sink->file->fd, (off_t)sink->size) < 0)
        sink->file->regular = false;
    return -1;
}

/* Writes a closing chunk, with the reason, in the place of one that could not be written. */
static void close_recording(struct sink *sink, const struct chunk *refused)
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
    struct error ignored;

    notice.header.record.size = stpcpy(stpcpy(notice.text, "tracing stopped: "), sink->reason.text) - (char *)&notice;
    closing.packed.length = pack_record(state, to, &notice.header.record) - to;
    closing.header.flags = CHUNK_FINAL;
    closing.header.last_time = closing.header.first_time;
    closing.header.record_count = 1;
    sink->sealed.length = 0;
    if (chunk_seal(&sink->codec, &closing, CHUNK_SMALL, &sink->sealed, &ignored) == 0)
        write_sealed(sink, &ignored);
    buffer_free(&closing.packed);
    free(state);
}

/* A collector that is behind compresses less, unless it is the disk that holds it back. */
static void write_chunk(struct sink *sink, const struct chunk *chunk, size_t waiting)
{
    enum chunk_effort effort = waiting < 4 || sink->disk_is_slower ? CHUNK_SMALL
                               : waiting < QUEUE_LENGTH / 4        ? CHUNK_QUICK
                                                                   : CHUNK_UNCOMPRESSED;
    u64 started = io_clock(CLOCK_MONOTONIC);

    sink->sealed.length = 0;
    int result = chunk_seal(&sink->codec, chunk, effort, &sink->sealed, &sink->reason);
    u64 sealed = io_clock(CLOCK_MONOTONIC);
    if (result < 0 || check_limit(sink, sink->size, sink->max_size, "its --max-size") < 0 ||
        keep_to_size(sink, chunk) < 0 || check_backlog(sink) < 0 || check_space(sink) < 0 ||
        write_sealed(sink, &sink->reason) < 0) {
        close_recording(sink, chunk);
        __atomic_store_n(&sink->stopped, true, __ATOMIC_RELEASE);
    }
    sink->disk_is_slower = io_clock(CLOCK_MONOTONIC) - sealed > MAXIMUM(sealed - started, 2 * MILLISECOND);
}

static void *run(void *context)
{
    struct sink *sink = context;

    pthread_mutex_lock(&sink->lock);
    while (sink->count > 0 || !sink->closing) {
        struct chunk *chunk = &sink->queue[sink->first];
        size_t waiting = sink->count;

        if (waiting == 0) {
            pthread_cond_wait(&sink->changed, &sink->lock);
            continue;
        }
        pthread_mutex_unlock(&sink->lock);
        if (!sink->stopped)
            write_chunk(sink, chunk, waiting);
        pthread_mutex_lock(&sink->lock);
        sink->unused[sink->unused_count++] = chunk->packed;
        sink->first = (sink->first + 1) % QUEUE_LENGTH;
        sink->count--;
        pthread_cond_broadcast(&sink->changed);
    }
    pthread_mutex_unlock(&sink->lock);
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
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->changed, NULL);
    errno = pthread_create(&sink->thread, NULL, run, sink);
    if (errno == 0)
        return sink;
    error_system(error, "cannot start the writing thread");
    free(sink);
    return NULL;
}

void sink_take(void *context, struct chunk *chunk)
{
    struct sink *sink = context;

    pthread_mutex_lock(&sink->lock);
    while (sink->count == QUEUE_LENGTH)
        pthread_cond_wait(&sink->changed, &sink->lock);
    sink->queue[(sink->first + sink->count++) % QUEUE_LENGTH] = *chunk;
    chunk->packed = sink->unused_count ? sink->unused[--sink->unused_count] : (struct buffer){0};
    pthread_mutex_unlock(&sink->lock);
    pthread_cond_broadcast(&sink->changed);
}

void sink_wait(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    while (sink->count > 0)
        pthread_cond_wait(&sink->changed, &sink->lock);
    pthread_mutex_unlock(&sink->lock);
}

void sink_move(struct sink *sink, const cpu_set_t *cpus)
{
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
    pthread_mutex_lock(&sink->lock);
    sink->closing = true;
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    pthread_join(sink->thread, NULL);
    while (sink->unused_count > 0)
        buffer_free(&sink->unused[--sink->unused_count]);
    chunk_codec_free(&sink->codec);
    buffer_free(&sink->sealed);
    free(sink->checkpoints);
    free(sink);
}
