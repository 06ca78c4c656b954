/*
 * One pass over any number of traces, for any number of reports.
 *
 *   merge.c      reads the files in order of time, with a decoder for each recording
 *   twins.c      drops what two recordings both saw
 *   tasks.c      keeps every thread and process, as the decoders forget those that end
 *   scheduler.c  turns switches, wakings and interrupts into spans
 *   connects.c   follows connects to their outcomes
 *   coverage.c   collects the blind spots
 *
 * Times here are nanoseconds since the epoch. All recordings of one boot share one offset from the boot clock, so
 * their order is exact. Memory follows distinct things, and everything that a report allocates belongs to the analysis.
 */
#pragma once

#include "base/arena.h"
#include "decode/window.h"
#include "report/report.h"
#include "report/tasks.h"
#include "trace/event.h"
#include "trace/points.h"

#define REPORT_LIMIT 24
#define COUNTER_CACHE_SIZE 16384

struct report_options {
    u32 *pids; /* of processes or threads */
    size_t pid_count;
    const char **comms;
    size_t comm_count;
    struct window window;
    size_t top;
    bool statistics, histogram, log;
    bool page;

    /* Called now and then with the bytes read, and the files' size or 0. May be NULL. */
    void (*progress)(u64 done, u64 total);
};

struct recording {
    struct analysis *analysis;
    struct recording *next; /* of those that have not ended */
    struct decoder *decoder;
    u8 id[16];
    u32 number;  /* from 1 */
    u32 boot;    /* tells the boots apart, as ids mean nothing across them */
    s64 shift;   /* from its records' times to the epoch */
    bool flight; /* lkst made it */
    bool running;
    bool narrow;      /* it has only some tasks' events */
    u64 covered_from; /* before this, some CPU's events were overwritten */
    size_t readers;
    const void *owner; /* the source that gives `chunk` */
    u64 chunk;
};

struct analysis {
    const struct report_options *options;
    struct window window;
    bool choosy; /* some tasks or times are left out */

    struct recording *recording; /* of the record at hand */
    struct recording *recordings;
    u32 recording_count;
    u32 flights_running;
    u64 first, now;            /* when the first event happened, and the latest time so far */
    u64 broken_at;             /* events are missing before this */
    u64 lost_at;               /* the latest RECORD_LOST */
    u64 sound_from;            /* and before this, perhaps those of some CPUs */
    u64 records, twin_records; /* read, and of those, dropped as told twice */

    struct running_report {
        const struct report *report;
        void *state;
    } running[REPORT_LIMIT];
    size_t running_count;

    /* Who wants what: a bit for each of `running`. A row's are found when it is first met. */
    u32 call_takers, record_takers, event_takers[EVENT_LIMIT], span_takers[SPAN_LIMIT + 1];
    u32 row_takers[ABI_LIMIT][ABI_INDEX_LIMIT];

    u64 counters[COUNTER_CACHE_SIZE]; /* for calls.c: futexes that were seen not to be locks */
    struct tasks tasks;
    struct scheduler *scheduler;
    struct connects *connects;
    struct coverage *coverage;
    struct twins *twins; /* NULL with one file */
    struct series *series;

    struct arena arena;
    struct map texts;
    struct owned_map *maps;
    struct buffer scratch; /* anyone's, between two calls of the functions below */
    struct buffer formatted;
    struct arena values;
    bool failed;
    struct error failure;
};

struct analysis *analysis_new(const struct report_options *options);
void analysis_free(struct analysis *analysis);

/* The report's state. Asking before the traces are read makes it take part; a report's `begin` may ask for others. */
void *analysis_require(struct analysis *analysis, const struct report *report);

/* Reads the files. Damage is a blind spot and not a failure. */
int analysis_read(struct analysis *analysis, const char *const paths[], size_t count, struct error *error);

/* These last as long as the analysis. Equal texts have equal addresses, so they can be keys. */
void *analysis_new_memory(struct analysis *analysis, size_t size) __attribute__((returns_nonnull));
struct map *analysis_map(struct analysis *analysis);
const char *analysis_bytes(struct analysis *analysis, const char *bytes, size_t length);
const char *analysis_text(struct analysis *analysis, const char *text);
const char *analysis_format(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2, 3);

/* A map's values by one of their u64 fields, greatest first and else in order of insertion, then NULL. */
void **analysis_rank(struct analysis *analysis, const struct map *map, size_t offset);
#define RANKED(analysis, map, type, field) ((type **)analysis_rank(analysis, map, offsetof(type, field)))

/* The value for a key of several words, such as texts and tasks, made zeroed if it is new. */
#define MAP_AT(map, type, ...) \
    ((type *)map_obtain(map, (u64[]){__VA_ARGS__}, sizeof((u64[]){__VA_ARGS__}), sizeof(type)))

static inline u64 analysis_time(const struct analysis *analysis, const struct record *record)
{
    return record->time + analysis->recording->shift;
}

/* The part of the traces, so far, that is in the user's window. */
static inline u64 analysis_start(const struct analysis *analysis)
{
    const struct moment *since = &analysis->window.since;

    return since->kind && since->value > (s64)analysis->first ? (u64)since->value : analysis->first;
}

static inline u64 analysis_end(const struct analysis *analysis)
{
    const struct moment *until = &analysis->window.until;
    s64 end = until->kind ? MINIMUM(until->value, (s64)analysis->now) : (s64)analysis->now;
    s64 start = (s64)analysis_start(analysis);

    return (u64)MAXIMUM(end, start);
}

/* Whether the user's choice has the task, which may be NULL, and any of the time from `start` to `end`. */
static inline bool analysis_chooses(const struct analysis *analysis, const struct task *task, u64 start, u64 end)
{
    const struct window *window = &analysis->window;

    if (LIKELY(!analysis->choosy))
        return true;
    return (task ? task->chosen : analysis->tasks.idle.chosen) &&
           (!window->since.kind || (s64)end >= window->since.value) &&
           (!window->until.kind || (s64)start <= window->until.value);
}

/* Whether something that began then, on any CPU, can be paired with an end that is seen now. */
static inline bool analysis_pairs(const struct analysis *analysis, u64 start)
{
    return start && start >= analysis->sound_from;
}

/* For merge.c: a recording's decoder gives its events to the first; the others mark its life and its gaps. */
void analysis_take(void *context, const struct event *event);
void analysis_start_recording(struct recording *recording, u64 time);
void analysis_end_recording(struct recording *recording);
void analysis_break(struct analysis *analysis);

/* For scheduler.c and connects.c. */
void analysis_give_span(struct analysis *analysis, const struct span *span);
void analysis_give_connect(struct analysis *analysis, const struct connect *connect);

/* Adds a sentence to the blind spots of every report, or with `only` of that one. */
void coverage_add(struct analysis *analysis, const struct report *only, const char *format, ...) PRINTF_LIKE(3, 4);

/* The report's blind spots, then NULL. */
const char **coverage_spots(struct analysis *analysis, const struct report *report);

/* Sentences that say where the files are damaged, then NULL. */
const char **coverage_damage(struct analysis *analysis);

/* Whether any recording has it. */
bool coverage_has(const struct analysis *analysis, const struct need *need);
