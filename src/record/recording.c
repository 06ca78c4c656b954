#include "record/recording.h"

#include <errno.h>
#include <stdlib.h>

#include "abi/native.h"
#include "base/clock.h"
#include "base/memory.h"
#include "kernel/cgroup.h"
#include "record/plans.h"

#define CHUNK_SIZE (192 * KIB)
#define CHECKPOINT_DISTANCE (16 * MIB)
#define BUSY_RECORDS 256
#define TICKS_LAST SECOND /* after the last record */

static void name_impossible_points(struct buffer *text, const struct recording *recording)
{
    char letters[POINTS_TEXT_SIZE];
    u32 impossible = recording->options->points & ~recording->backend->possible_points;

    if (impossible)
        buffer_format(text, "%s cannot record the point%s %s", text->length ? "; ptrace" : "ptrace",
                      impossible & (impossible - 1) ? "s" : "", points_format(impossible, letters));
}

int recording_open(struct recording *recording, struct error *error)
{
    const struct record_options *options = recording->options;
    struct buffer text = {0};

    if (options->backend != BACKEND_PTRACE && (recording->backend = bpf_backend_open(options, error)))
        return 0;
    if (options->backend != BACKEND_PTRACE) {
        if (options->backend == BACKEND_BPF || options->cgroup || (error->number != EPERM && error->number != ENOSYS))
            return -1;
        if (options->attaching)
            return error_set(error, "%s; or use --backend ptrace, which slows the process badly", error->text);
        buffer_format(&text, "recording with ptrace, which is slow (%s)", error->text);
    }
    recording->backend = ptrace_backend_open(options, error);
    if (recording->backend)
        name_impossible_points(&text, recording);
    if (recording->backend && text.length)
        recording->notify(recording->context, buffer_string(&text));
    buffer_free(&text);
    return recording->backend ? 0 : -1;
}

static struct record header_now(const struct recording *recording, u8 kind, u32 code)
{
    return (struct record){
        .kind = kind, .flags = RECORD_UNSEQUENCED, .cpu = RECORD_NO_CPU, .time = recording->latest, .code = code};
}

static void write_info(struct recording *recording)
{
    const struct record_options *options = recording->options;
    struct record header = header_now(recording, RECORD_INFO, 0);
    char letters[POINTS_TEXT_SIZE];
    struct buffer info = {0};

    trace_info_describe_host(&info, options->recorder);
    trace_info_add(&info, "backend", "%s", recording->backend->name);
    trace_info_add(&info, "points", "%s", points_format(recording->points, letters));
    trace_info_add(&info, "follow", "%d", recording->follow);
    trace_info_add(&info, "attached", "%d", options->attaching);
    trace_info_add(&info, "io-bytes", "%llu", options->io_bytes);
    if (options->always && !options->sieve)
        trace_info_add(&info, "descriptors", "1");
    if (options->stacks)
        trace_info_add(&info, "stacks", "1");
    if (options->cgroup)
        trace_info_add(&info, "cgroup", "%s", options->cgroup);
    if (options->filter)
        trace_info_add(&info, "filter", "%s", options->filter);
    trace_writer_add_text(recording->writer, &header, 0, info.data, info.length);
    buffer_free(&info);
}

static void store(void *context, const struct record *record);

int recording_begin(struct recording *recording, struct error *error)
{
    const struct record_options *options = recording->options;
    u64 limit = MINIMUM(options->max_size - 1, options->keep_size - 1); /* 0 wraps round to no limit */

    recording->sink = sink_start(recording->file, options, error);
    if (!recording->sink)
        return -1;
    recording->writer = trace_writer_handing_to(sink_take, recording->sink);
    trace_writer_set_spacing(recording->writer, MINIMUM(CHUNK_SIZE, limit / 16),
                             MINIMUM(CHECKPOINT_DISTANCE, limit / 8));
    recording->points = options->points & recording->backend->possible_points;
    recording->sieve = options->sieve ? sieve_new(options->sieve, store, recording) : NULL;
    recording->follow = options->follow || options->cgroup;
    placement_start(&recording->placement);
    write_info(recording);
    return 0;
}

void recording_widen(struct recording *recording, const struct order *order)
{
    u32 points = recording->points | (order->add & recording->backend->possible_points);

    if (points == recording->points && (recording->follow || !order->follow))
        return;
    recording->points = points;
    recording->follow |= order->follow != 0;
    write_info(recording);
}

static void name_cgroup(struct recording *recording, const struct record_task *task)
{
    struct record header = header_now(recording, RECORD_FACT, FACT_CGROUP);

    if (!task->cgroup || map_find_number(&recording->cgroups, task->cgroup))
        return;
    map_obtain_number(&recording->cgroups, task->cgroup, 0);
    char *path = cgroup_path_of_id(task->cgroup, task->record.tid);
    header.flags |= recording->options->attaching ? 0 : RECORD_REPEATED;
    if (path)
        trace_writer_add_text(recording->writer, &header, task->cgroup, path, strlen(path));
    free(path);
}

/* A gap's time is only a guess at where it lies, and is moved into order. An event's is a fact, and is kept. */
__attribute__((noinline)) static void store_late(struct recording *recording, const struct record *record)
{
    recording->amended.length = 0;
    buffer_add(&recording->amended, record, record->size);
    struct record *copy = (struct record *)recording->amended.data;

    if (record->kind == RECORD_LOST)
        copy->time = recording->latest;
    else
        copy->flags |= RECORD_LATE;
    trace_writer_add(recording->writer, copy);
}

static inline void store(void *context, const struct record *record)
{
    struct recording *recording = context;

    if (UNLIKELY(record->time < recording->latest)) {
        store_late(recording, record);
        return;
    }
    recording->latest = record->time;
    trace_writer_add(recording->writer, record);
}

static void sift(void *context, const struct record *record)
{
    struct recording *recording = context;

    if (recording->sieve)
        sieve_take(recording->sieve, record);
    else
        store(recording, record);
}

__attribute__((noinline)) static void consume_rare(struct recording *recording, const struct record *record)
{
    if (record->kind >= RECORD_STACK_PART && !(record = stacks_take(recording->stacks, record)))
        return;
    if (record->kind == RECORD_LOST)
        recording->lost += ((const struct record_lost *)record)->count;
    if (record->kind == RECORD_TASK)
        name_cgroup(recording, (const struct record_task *)record);
    sift(recording, record);
    if (record->kind == RECORD_TASK)
        facts_write(&recording->facts, record, sift, recording);
}

static void consume(void *context, const struct record *record)
{
    struct recording *recording = context;

    if (LIKELY(record->kind >= RECORD_CALL && record->kind <= RECORD_BLOB && !recording->sieve))
        store(recording, record);
    else
        consume_rare(recording, record);
}

void recording_drain(struct recording *recording, u64 hold_back)
{
    if (!recording->writer)
        return;
    u64 now = clock_boot();

    recording->drained_to = now - hold_back;
    if (ring_set_drain(recording->backend->rings, recording->drained_to, consume, recording) > BUSY_RECORDS &&
        recording->backend->in_kernel)
        placement_update(&recording->placement, recording->backend->rings, recording->sink, now);
    recording->shed = ring_set_shed(recording->backend->rings);
}

static void write_loss(struct recording *recording, enum lost_cause cause, u64 count)
{
    struct record_lost lost = {header_now(recording, RECORD_LOST, cause), count};

    lost.record.size = sizeof(lost);
    if (count)
        consume_rare(recording, &lost.record);
}

void recording_note(struct recording *recording, const char *text)
{
    struct record header = header_now(recording, RECORD_FACT, FACT_NOTICE);

    if (recording->writer)
        trace_writer_add_text(recording->writer, &header, 0, text, strlen(text));
}

/* Lets a live view tell a call that is blocked from one whose result has yet to reach it. */
static void write_tick(struct recording *recording)
{
    struct record tick = header_now(recording, RECORD_TICK, 0);

    if (recording->drained_to <= recording->latest || recording->last_tick > recording->latest + TICKS_LAST)
        return;
    tick.size = sizeof(tick);
    tick.flags |= RECORD_REPEATED;
    tick.time = recording->last_tick = recording->drained_to;
    trace_writer_add(recording->writer, &tick);
}

void recording_tick(struct recording *recording)
{
    struct backend_news news = {0};

    if (!recording->writer)
        return;
    if (recording->stacks)
        stacks_catch_up(recording->stacks);
    recording->backend->operations->look(recording->backend, &news);
    write_loss(recording, LOST_SKIPPED, news.skipped);
    write_loss(recording, LOST_THREADS, news.lost_threads);
    if (news.warning[0]) {
        recording_note(recording, news.warning);
        recording->notify(recording->context, news.warning);
    }
    if (recording->options->live)
        write_tick(recording);
    trace_writer_flush(recording->writer);
    recording->size = sink_size(recording->sink);
}

static void write_totals(struct recording *recording)
{
    struct call_total *totals = memory_new((PLAN_UNKNOWN + 1) * sizeof(*totals));

    recording->backend->operations->totals(recording->backend, totals);
    for (u32 index = 0; index <= PLAN_UNKNOWN; index++) {
        const struct call_total *sum = &totals[index];
        struct record_total total = {
            header_now(recording, RECORD_TOTAL, index == PLAN_UNKNOWN ? ~0U : index % ABI_CALL_LIMIT), sum->calls,
            sum->errors, sum->wall_time, sum->cpu_time};

        total.record.size = sizeof(total);
        total.record.abi = index / ABI_CALL_LIMIT == 1 ? ARCH_COMPAT_ABI : ARCH_NATIVE_ABI;
        if (sum->calls)
            trace_writer_add(recording->writer, &total.record);
    }
    free(totals);
}

static void complete_file(struct recording *recording)
{
    struct buffer text = {0};
    struct error unused;

    recording->backend->operations->halt(recording->backend);
    ring_set_drain(recording->backend->rings, ~0ULL, consume, recording);
    recording_drain(recording, 0);
    sieve_finish(recording->sieve);
    recording->sieve = NULL;
    if (recording->options->counting && recording->backend->in_kernel)
        write_totals(recording);
    recording_tick(recording);
    trace_writer_finish(recording->writer, &unused);
    recording->writer = NULL;
    sink_wait(recording->sink);
    recording->size = sink_size(recording->sink);
    if (sink_stop_reason(recording->sink)) {
        buffer_format(&text, "tracing stopped: %s", sink_stop_reason(recording->sink));
        recording->notify(recording->context, buffer_string(&text));
    }
    buffer_free(&text);
}

void recording_close(struct recording *recording)
{
    if (recording->writer)
        complete_file(recording);
    sink_close(recording->sink);
    if (recording->backend)
        recording->backend->operations->close(recording->backend);
    recording->sink = NULL;
    recording->backend = NULL;
    stacks_free(recording->stacks);
    buffer_free(&recording->amended);
    facts_free(&recording->facts);
    map_free(&recording->cgroups);
}
