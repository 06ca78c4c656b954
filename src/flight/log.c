#include "flight/log.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/safe_path.h"
#include "flight/files.h"
#include "kernel/cgroup.h"

#define LOG_PREFIX "log"

/* Newer events wait for the next round, in case another CPU is still writing an older one. */
#define HOLD_BACK (2 * MILLISECOND)
#define SHORTEST_PAUSE MILLISECOND
#define LONGEST_PAUSE (100 * MILLISECOND)

struct log {
    struct flight flight; /* first, so that flight_fetch_page can be given the log */
    const struct log_options *options;
    struct converter converter;
    struct ring_position *positions;
    struct page_list list;
    u64 covered_from;
    int fd;
    u32 steps;
    int result;
    struct error *error;
};

static void end_file(struct log *log)
{
    struct error error;

    if (trace_writer_finish(log->converter.writer, &error) < 0 && log->result == 0)
        log->result = error_set(log->error, "%s: %s", log->options->folder, error.text);
    io_close(&log->fd);
}

/* After a failure the records still need a writer, whose descriptor is then -1. */
static void begin_file(struct log *log, u64 time)
{
    char *path = files_name(log->options->folder, LOG_PREFIX, "");
    struct buffer info = {0};
    struct notes notes;

    if (log->result == 0 &&
        (log->fd = safe_path_open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600, log->error)) < 0)
        log->result = error_set(log->error, "cannot create %s: %s", path, log->error->text);
    if (log->result == 0)
        files_prune(log->options->folder, LOG_PREFIX, log->options->keep, ~0ULL);
    flight_read_notes(&log->flight, &notes);
    converter_set_notes(&log->converter, &notes);
    trace_info_add(&info, "covered-from", "%llu", MAXIMUM(log->covered_from, time));
    converter_begin(&log->converter, trace_writer_new(log->fd), &info, time);
    buffer_free(&info);
    free(path);
}

static void rotate_if_due(struct log *log)
{
    if (log->result == 0 &&
        ((u64)lseek(log->fd, 0, SEEK_CUR) >= log->options->rotate || trace_writer_has_failed(log->converter.writer))) {
        end_file(log);
        begin_file(log, log->converter.time);
    }
}

static void between_records(void *context)
{
    struct log *log = context;

    if (++log->steps % 4096 == 0)
        rotate_if_due(log);
}

/* Aims to come back before any ring has gone an eighth of the way round. */
static u64 choose_pause(const struct flight *flight, u64 *serials, u64 elapsed)
{
    u64 most = 0;

    for (size_t ring = 0; ring < flight->control->ring_count; ring++) {
        u64 serial = flight->rings[ring].serial;

        most = MAXIMUM(most, serial - serials[ring]);
        serials[ring] = serial;
    }
    u64 pause = elapsed / (most + 1) * (flight->control->ring_pages / 8);
    return MAXIMUM(SHORTEST_PAUSE, MINIMUM(pause, LONGEST_PAUSE));
}

static void follow(struct log *log, struct merge *merge, const sigset_t *signals)
{
    u64 serials[FLIGHT_RING_LIMIT] = {0}, then = clock_boot(), flushed = 0;

    for (bool last = false; log->result == 0;) {
        bool flushes = last || then - flushed >= SECOND;

        if (flushes)
            flight_refresh(&log->flight);
        u64 now = clock_boot(), pause = choose_pause(&log->flight, serials, now - then);
        flight_list_more_pages(&log->flight, log->positions, &log->list);
        merge_run(merge, &log->list, last ? now : now - HOLD_BACK, &log->converter);
        merge_prune(merge, &log->list);
        if (last)
            return;
        if (flushes) {
            trace_writer_flush(log->converter.writer);
            flushed = now;
        }
        rotate_if_due(log);
        then = now;
        pause -= MINIMUM(pause, clock_boot() - now);
        last = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = (long)pause}) > 0 ||
               flight_is_stopped(&log->flight);
    }
}

int log_run(struct flight *flight, const struct log_options *options, const sigset_t *signals,
            struct snapshot_summary *summary, struct error *error)
{
    if (flight_map_pages(flight, error) < 0 || files_make_folder(options->folder, error) < 0)
        return -1;
    struct log log = {*flight, options, {.cgroup_path = cgroup_path_of_id}, .fd = -1, .error = error};
    struct merge merge = {.fetch = flight_fetch_page, .context = &log, .between = between_records};

    /* Each file reads megabytes of notes anew. Left to itself, malloc would soon keep those of the earlier files. */
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    log.positions = memory_new(flight->control->ring_count * sizeof(*log.positions));
    flight_list_more_pages(flight, log.positions, &log.list);
    log.covered_from = page_list_covered_from(&log.list);
    u64 first = merge_first_time(&merge, &log.list, clock_boot());
    begin_file(&log, first);
    follow(&log, &merge, signals);
    end_file(&log);
    *summary = (struct snapshot_summary){log.converter.events, log.converter.lost, first, log.converter.time};
    converter_close(&log.converter);
    merge_free(&merge);
    free(log.positions);
    free(log.list.references);
    return log.result;
}
