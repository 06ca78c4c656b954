#include "report/analysis.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"
#include "report/calls.h"
#include "report/connects.h"
#include "report/coverage.h"
#include "report/scheduler.h"
#include "report/series.h"
#include "report/twins.h"

struct owned_map {
    struct map map;
    struct owned_map *next;
};

struct analysis *analysis_new(const struct report_options *options)
{
    struct analysis *analysis = memory_new(sizeof(*analysis));

    analysis->options = options;
    analysis->window = options->window;
    analysis->choosy = options->pid_count || options->comm_count || window_is_set(&options->window);
    tasks_begin(analysis);
    analysis->scheduler = scheduler_new(analysis);
    analysis->connects = connects_new(analysis);
    analysis->coverage = coverage_new(analysis);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    for (struct series *series = analysis->series; series; series = series->next)
        series_free(series);
    for (struct owned_map *owned = analysis->maps; owned; owned = owned->next)
        map_free(&owned->map);
    map_free(&analysis->texts);
    buffer_free(&analysis->scratch);
    buffer_free(&analysis->formatted);
    arena_free(&analysis->values);
    arena_free(&analysis->arena);
    free(analysis);
}

/* Goes through the reports whose bits are set. */
#define EACH_TAKER(analysis, takers, at)            \
    for (u32 left = takers; left; left &= left - 1) \
        for (const struct running_report *at = &(analysis)->running[__builtin_ctz(left)]; at; at = NULL)

static void add_taker(struct analysis *analysis, const struct report *report, u32 bit)
{
    const u8 *only = report->only_events;

    analysis->call_takers |= report->call ? bit : 0;
    for (size_t kind = 0; report->span && kind <= SPAN_LIMIT; kind++)
        analysis->span_takers[kind] |= !report->only_spans || report->only_spans >> kind & 1 ? bit : 0;
    analysis->record_takers |= report->record && !*only ? bit : 0;
    for (size_t i = 0; i < sizeof(report->only_events) && only[i]; i++)
        analysis->event_takers[only[i]] |= bit;
}

void *analysis_require(struct analysis *analysis, const struct report *report)
{
    for (size_t i = 0; i < analysis->running_count; i++)
        if (analysis->running[i].report == report)
            return analysis->running[i].state;
    void *state = analysis_new_memory(analysis, report->size);
    if (report->begin)
        report->begin(state, analysis);
    add_taker(analysis, report, 1U << analysis->running_count);
    analysis->running[analysis->running_count++] = (struct running_report){report, state};
    return state;
}

void *analysis_new_memory(struct analysis *analysis, size_t size)
{
    return arena_new(&analysis->arena, size);
}

struct map *analysis_map(struct analysis *analysis)
{
    struct owned_map *owned = analysis_new_memory(analysis, sizeof(*owned));

    owned->next = analysis->maps;
    analysis->maps = owned;
    return &owned->map;
}

const char *analysis_bytes(struct analysis *analysis, const char *bytes, size_t length)
{
    return map_key(map_obtain(&analysis->texts, length ? bytes : "", length ? strnlen(bytes, length) : 0, 0), NULL);
}

const char *analysis_text(struct analysis *analysis, const char *text)
{
    return analysis_bytes(analysis, text, strlen(text));
}

const char *analysis_format(struct analysis *analysis, const char *format, ...)
{
    va_list arguments;

    analysis->formatted.length = 0;
    va_start(arguments, format);
    buffer_vformat(&analysis->formatted, format, arguments);
    va_end(arguments);
    return analysis_bytes(analysis, analysis->formatted.data, analysis->formatted.length);
}

struct ranked {
    u64 score;
    size_t order;
    void *value;
};

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;

    return a->score != b->score ? (a->score < b->score ? 1 : -1) : (a->order > b->order) - (a->order < b->order);
}

void **analysis_rank(struct analysis *analysis, const struct map *map, size_t offset)
{
    struct ranked *ranked = memory_resize(NULL, map->count + 1, sizeof(*ranked));
    void **values = analysis_new_memory(analysis, (map->count + 1) * sizeof(*values));
    size_t count = 0;

    MAP_EACH(map, char, value) {
        ranked[count] = (struct ranked){*(const u64 *)(value + offset), count, value};
        count++;
    }
    qsort(ranked, count, sizeof(*ranked), compare_ranked);
    for (size_t i = 0; i < count; i++)
        values[i] = ranked[i].value;
    free(ranked);
    return values;
}

void analysis_give_span(struct analysis *analysis, const struct span *span)
{
    const u32 *takers = analysis->span_takers;

    EACH_TAKER(analysis, takers[span->kind] | (span->uninterruptible ? takers[SPAN_LIMIT] : 0), at)
        at->report->span(at->state, span);
}

void analysis_give_connect(struct analysis *analysis, const struct connect *connect)
{
    for (size_t i = 0; i < analysis->running_count; i++)
        if (analysis->running[i].report->connect)
            analysis->running[i].report->connect(analysis->running[i].state, connect);
}

void analysis_break(struct analysis *analysis)
{
    analysis->broken_at = analysis->now;
    analysis->sound_from = MAXIMUM(analysis->sound_from, analysis->now);
    scheduler_break(analysis->scheduler);
}

void analysis_start_recording(struct recording *recording, u64 time)
{
    struct analysis *analysis = recording->analysis;

    recording->running = true;
    if (!analysis->flights_running && recording->covered_from > time) {
        analysis->sound_from = MAXIMUM(analysis->sound_from, recording->covered_from);
        analysis->scratch.length = 0;
        units_print_duration(&analysis->scratch, recording->covered_from - time);
        coverage_add(analysis, NULL, "in the first %s, some CPUs' events had been overwritten: no wait is timed there",
                     buffer_string(&analysis->scratch));
    }
    analysis->flights_running += recording->flight;
    window_holds(&analysis->window, (s64)time); /* a pipe's window is fixed by its first time */
}

void analysis_end_recording(struct recording *recording)
{
    struct analysis *analysis = recording->analysis;
    bool others = false;

    analysis->recording = recording;
    decoder_finish(recording->decoder);
    if (!recording->running)
        return;
    analysis->flights_running -= recording->flight;
    for (const struct recording *other = analysis->recordings; other; other = other->next)
        others |= other != recording && other->running && (other->flight || !recording->flight);
    if (others)
        return;
    scheduler_pause(analysis->scheduler);
    connects_pause(analysis->connects);
    for (size_t i = 0; i < analysis->running_count; i++)
        if (analysis->running[i].report->pause)
            analysis->running[i].report->pause(analysis->running[i].state);
    analysis_break(analysis);
}

/* A recorder of the whole system sees a new child return from a call that only its parent made. */
static bool is_birth(const struct call *call)
{
    enum call_id id = call_id(call);

    return !call->entered && !call->result &&
           (id == CALL_clone || id == CALL_clone3 || id == CALL_fork || id == CALL_vfork);
}

static bool chooses_call(const struct analysis *analysis, const struct event *event, const struct task *task)
{
    struct occurrence when = calls_occurrence(analysis, event, task);

    return analysis_chooses(analysis, task, when.start, when.end);
}

static u32 takers_of_call(struct analysis *analysis, const struct call *call)
{
    const struct abi_call *row = call->row;

    if (!row || !call->returned || call->result < 0)
        return analysis->call_takers;
    u32 *takers = &analysis->row_takers[row->abi][row->index];
    if (UNLIKELY(!*takers))
        EACH_TAKER(analysis, analysis->call_takers, at)
            *takers |= (u32)(!at->report->only_calls || at->report->only_calls(row)) << (at - analysis->running);
    return *takers;
}

static void take_call(struct analysis *analysis, const struct event *event, struct task *task)
{
    bool chosen = LIKELY(!analysis->choosy) || chooses_call(analysis, event, task);

    if (UNLIKELY(call_classes(event->call) & CLASS_NET))
        calls_rename_socket(analysis, event->call);
    else if (call_id(event->call) == CALL_futex)
        calls_note_futex(analysis, event->call);
    connects_note(analysis->connects, event, task, chosen);
    EACH_TAKER(analysis, takers_of_call(analysis, event->call), at)
        at->report->call(at->state, event, task, chosen);
}

static void take_record(struct analysis *analysis, const struct event *event, struct task *task)
{
    const struct record *record = event->record;
    u64 time = analysis_time(analysis, record);
    bool chosen = analysis_chooses(analysis, task, time, time);
    bool is_event = record->kind == RECORD_EVENT && record->code < EVENT_LIMIT;

    tasks_note(analysis, event, task);
    if (record->flags & RECORD_REPEATED)
        return;
    coverage_note(analysis->coverage, record);
    scheduler_note(analysis->scheduler, event, task);
    EACH_TAKER(analysis, analysis->record_takers | (is_event ? analysis->event_takers[record->code] : 0), at)
        at->report->record(at->state, event, task, chosen);
}

void analysis_take(void *context, const struct event *event)
{
    struct analysis *analysis = context;
    struct task *task = event->thread->context;

    if (UNLIKELY(!task || task->tid != event->thread->tid || event->record->kind == RECORD_TASK))
        task = tasks_obtain(analysis, event->thread);
    if (LIKELY(event->kind != EVENT_UNFINISHED && !(event->record->flags & RECORD_REPEATED)))
        task->life->seen = analysis->now;
    if (UNLIKELY(analysis->twins) && twins_is_second(analysis->twins, event, task)) {
        analysis->twin_records += event->call ? event->call->entered + event->call->returned : 1;
        return;
    }
    if (event->kind == EVENT_RECORD)
        take_record(analysis, event, task);
    else if (LIKELY(!is_birth(event->call)))
        take_call(analysis, event, task);
}
