/*
 * Reads several files as one, in order of time. Files that hold parts of one recording, such as rotated logs, feed one
 * decoder in order of chunk, so a call that spans two files is whole and a chunk that two files hold is read once.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "report/analysis.h"
#include "report/connects.h"
#include "report/coverage.h"
#include "report/twins.h"

#define PROGRESS_RECORDS (1U << 18)

struct source {
    const char *path;
    struct trace_reader *reader;
    const struct trace_position *position;
    struct recording *recording;
    const struct record *record; /* the next to give; NULL at the end */
    bool has_recording;
};

struct merge {
    struct analysis *analysis;
    struct source *sources;
    size_t count;
    struct map *boots;
    u64 size; /* of all the files; 0 if unknown */
};

struct boot {
    u32 number;
    s64 shift;
};

static struct recording *new_recording(struct merge *merge, const struct source *source)
{
    struct analysis *analysis = merge->analysis;
    struct recording *recording = analysis_new_memory(analysis, sizeof(*recording));
    const char *id = trace_reader_info(source->reader, "boot");
    const char *recorder = trace_reader_info(source->reader, "recorder");
    struct boot *boot =
        id ? map_obtain(merge->boots, id, strlen(id), sizeof(*boot))
           : map_obtain(merge->boots, source->position->recording, sizeof(recording->id), sizeof(*boot));

    if (!boot->number)
        *boot = (struct boot){(u32)merge->boots->count, source->position->wall_offset};
    *recording = (struct recording){
        .analysis = analysis,
        .next = analysis->recordings,
        .decoder = decoder_new(
            &(struct decoder_options){0, true, analysis_take, analysis, .only_ends = true, .complaints = true}),
        .number = ++analysis->recording_count,
        .boot = boot->number,
        .shift = boot->shift,
        .flight = recorder && strcmp(recorder, "lkst") == 0,
    };
    memcpy(recording->id, source->position->recording, sizeof(recording->id));
    return analysis->recordings = recording;
}

static void join_recording(struct merge *merge, struct source *source)
{
    struct recording *recording = merge->analysis->recordings;

    while (recording && memcmp(recording->id, source->position->recording, sizeof(recording->id)) != 0)
        recording = recording->next;
    source->recording = recording ? recording : new_recording(merge, source);
    source->recording->readers++;
    source->has_recording = true;
}

/* 0 for state that is said again, which is due at once. */
static inline u64 time_of(const struct source *source)
{
    const struct record *record = source->record;

    return record->flags & RECORD_REPEATED || !record->time ? 0 : record->time + source->recording->shift;
}

/* Each of lkst's rotated logs is a recording that begins at the very time at which the last one ended. */
static void hand_over(struct merge *merge, struct recording *ended)
{
    for (struct source *source = merge->sources; ended->flight && source < merge->sources + merge->count; source++) {
        struct recording *next = source->recording;
        struct decoder *decoder = ended->decoder;

        if (next && source->record && next->flight && !next->running && next->boot == ended->boot &&
            time_of(source) == merge->analysis->now) {
            ended->decoder = next->decoder;
            next->decoder = decoder;
            analysis_start_recording(next, time_of(source));
            return;
        }
    }
}

static void leave_recording(struct merge *merge, struct source *source)
{
    struct recording *recording = source->recording, **link = &merge->analysis->recordings;

    source->recording = NULL;
    if (!recording || --recording->readers)
        return;
    hand_over(merge, recording);
    analysis_end_recording(recording);
    decoder_free(recording->decoder);
    while (*link != recording)
        link = &(*link)->next;
    *link = recording->next;
}

static void break_recording(struct recording *recording)
{
    recording->analysis->recording = recording;
    decoder_break(recording->decoder);
    analysis_break(recording->analysis);
}

__attribute__((noinline)) static void take_steps(struct merge *merge, struct source *source, enum trace_step step)
{
    for (; step != TRACE_RECORD; step = trace_reader_next(source->reader, &source->record)) {
        if (step == TRACE_DAMAGE) {
            coverage_note_damage(merge->analysis->coverage, trace_reader_damage(source->reader));
            if (source->recording)
                break_recording(source->recording);
        } else if (step == TRACE_RECORDING) {
            leave_recording(merge, source);
            join_recording(merge, source);
        } else if (step == TRACE_END) {
            leave_recording(merge, source);
            source->record = NULL;
            return;
        }
    }
}

static inline void advance(struct merge *merge, struct source *source)
{
    enum trace_step step = trace_reader_next(source->reader, &source->record);

    if (UNLIKELY(step != TRACE_RECORD))
        take_steps(merge, source, step);
}

static bool was_given(const struct source *source)
{
    const struct recording *recording = source->recording;
    u64 chunk = source->position->chunk;

    return recording->owner && (chunk < recording->chunk || (chunk == recording->chunk && recording->owner != source));
}

static bool must_wait(const struct merge *merge, const struct source *source)
{
    for (size_t i = 0; source->recording->readers > 1 && i < merge->count; i++) {
        const struct source *other = &merge->sources[i];

        if (other->recording == source->recording && other->position->chunk < source->position->chunk)
            return true;
    }
    return false;
}

/* The source that is due, or NULL at the end; and in *until, when another is. */
static struct source *choose(struct merge *merge, u64 *until)
{
    struct source *best = NULL, *end = merge->sources + merge->count;

    for (struct source *source = merge->sources; source < end; source++)
        while (source->record && was_given(source))
            advance(merge, source);
    *until = ~0ULL;
    for (struct source *source = merge->sources; source < end; source++) {
        if (!source->record || (best && time_of(source) >= *until) || must_wait(merge, source))
            continue;
        if (best && time_of(source) >= time_of(best)) {
            *until = time_of(source);
            continue;
        }
        *until = best ? time_of(best) : *until;
        best = source;
    }
    return best;
}

static void show_progress(const struct merge *merge)
{
    u64 done = 0;

    for (size_t i = 0; i < merge->count; i++)
        done += merge->sources[i].position->offset;
    if (merge->analysis->options->progress)
        merge->analysis->options->progress(done, merge->size);
}

static void claim_chunk(struct analysis *analysis, struct source *source)
{
    struct recording *recording = source->recording;

    if (!recording->owner) {
        coverage_note_recording(analysis->coverage, recording, source->reader);
    } else if (recording->owner != source && source->position->chunk > recording->chunk + 1) {
        coverage_add(analysis, NULL, "a part of the recording is missing before %s", source->path);
        break_recording(recording);
    }
    recording->owner = source;
    recording->chunk = source->position->chunk;
    analysis->recording = recording;
}

static bool is_state(const struct record *record)
{
    return record->kind == RECORD_INFO || record->kind == RECORD_TASK || record->kind == RECORD_FACT;
}

/* Gives the source's records until its chunk ends or another source is due. */
static void give(struct merge *merge, struct source *source, u64 until)
{
    struct analysis *analysis = merge->analysis;
    struct recording *recording = source->recording;

    claim_chunk(analysis, source);
    for (u64 time = time_of(source); time <= until; time = time_of(source)) {
        if (UNLIKELY(!recording->running) && time)
            analysis_start_recording(recording, time);
        if (UNLIKELY(!analysis->first) && !is_state(source->record))
            analysis->first = time;
        analysis->now = MAXIMUM(analysis->now, time);
        decoder_feed(recording->decoder, source->record);
        if (UNLIKELY(++analysis->records % PROGRESS_RECORDS == 0))
            show_progress(merge);
        advance(merge, source);
        if (!source->record || source->recording != recording || source->position->chunk != recording->chunk)
            return;
    }
}

static int open_sources(struct merge *merge, const char *const paths[], size_t count, struct error *error)
{
    for (; merge->count < count; merge->count++) {
        struct source *source = &merge->sources[merge->count];
        struct stat status;

        source->path = paths[merge->count];
        source->reader = trace_reader_open(source->path, false, error);
        if (!source->reader)
            return -1;
        source->position = trace_reader_position(source->reader);
        merge->size += stat(source->path, &status) == 0 ? status.st_size : 0;
    }
    for (struct source *source = merge->sources; source < merge->sources + count; source++) {
        advance(merge, source);
        if (!source->has_recording)
            return error_set(error, "%s", trace_reader_damage(source->reader));
    }
    return 0;
}

static void check_window(struct analysis *analysis)
{
    const struct window *window = &analysis->window;
    s64 since = window->since.kind ? window->since.value : 0,
        until = window->until.kind ? window->until.value : INT64_MAX;

    if (MAXIMUM(since, (s64)analysis->first) > MINIMUM(until, (s64)analysis->now))
        coverage_add(analysis, NULL, "the trace has nothing between --since and --until");
}

int analysis_read(struct analysis *analysis, const char *const paths[], size_t count, struct error *error)
{
    struct merge merge = {analysis, memory_new(count * sizeof(struct source)), .boots = analysis_map(analysis)};
    int result = window_prepare(&analysis->window, paths, count, error);
    struct source *source;
    u64 until;

    analysis->twins = count > 1 ? twins_new(analysis) : NULL;
    if (result == 0)
        result = open_sources(&merge, paths, count, error);
    while (result == 0 && !analysis->failed && (source = choose(&merge, &until)))
        give(&merge, source, until);
    for (size_t i = 0; i < merge.count; i++) {
        leave_recording(&merge, &merge.sources[i]);
        trace_reader_close(merge.sources[i].reader);
    }
    free(merge.sources);
    analysis->first = analysis->first ? analysis->first : analysis->now;
    connects_pause(analysis->connects);
    check_window(analysis);
    for (size_t i = 0; i < analysis->running_count; i++)
        if (analysis->running[i].report->end)
            analysis->running[i].report->end(analysis->running[i].state);
    return analysis->failed ? error_set(error, "%s", analysis->failure.text) : result;
}
