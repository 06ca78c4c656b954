/*
 * Two recorders stamp the same call at slightly different times, but a thread makes one call at a time: calls of one
 * thread that overlap are the same. Of the two, ktrace's is kept, as it has the paths. Other records are the same if
 * their contents are, and their times are equal (lkst's events, in two snapshots) or close (forks, execs, signals).
 */
#include "report/twins.h"

#include "report/calls.h"

#define CLOSE_TIME (100 * MILLISECOND)

struct sighting {
    u64 time;
    u32 recording; /* the one that is believed about such records, for a while */
};

struct twins {
    struct analysis *analysis;
    struct map *sightings; /* by contents, oldest first */
};

struct twins *twins_new(struct analysis *analysis)
{
    struct twins *twins = analysis_new_memory(analysis, sizeof(*twins));

    *twins = (struct twins){analysis, analysis_map(analysis)};
    return twins;
}

/* Whether another recording will tell of this call later, and better. */
static bool yields(const struct analysis *analysis, const struct event *event)
{
    const struct recording *own = analysis->recording;

    for (const struct recording *other = analysis->recordings; other; other = other->next) {
        bool better = !event->call->returned || !event->call->entered || (own->flight && !other->flight);

        if (other == own || other->boot != own->boot || !better)
            continue;
        const struct thread *thread = decoder_thread(other->decoder, event->thread->tid);
        if (thread && thread->in_call && thread->call.entered && thread->call.number == event->call->number)
            return true;
    }
    return false;
}

static bool is_second_call(struct analysis *analysis, const struct event *event, struct task *task)
{
    struct occurrence when = calls_occurrence(analysis, event, task);
    u32 own = analysis->recording->number;
    bool overlaps = event->call->entered
                        ? when.start <= task->last_call.end
                        : event->call->number == task->last_call.number && when.end <= task->last_call.end + CLOSE_TIME;

    if ((task->last_call.recording && task->last_call.recording != own && overlaps) || yields(analysis, event))
        return true;
    task->last_call = (struct last_call){when.end, own, event->call->number};
    return false;
}

/* Appends what two recorders would agree on. Returns false for a record that is state, or a recording's own. */
static bool describe(struct buffer *key, const struct record *record)
{
    switch (record->kind) {
    case RECORD_EVENT:
        buffer_add(key, (u64[]){record->time, record->code, record->cpu}, 3 * sizeof(u64));
        buffer_add(key, record + 1, record->size - sizeof(*record));
        return true;
    case RECORD_FORK:
        buffer_add(key, &((const struct record_fork *)record)->child_tid, sizeof(u32));
        return true;
    case RECORD_EXEC:
        return true;
    case RECORD_EXIT:
        return !(record->code & EXIT_DETACHED);
    case RECORD_SIGNAL:
    case RECORD_SWITCH:
    case RECORD_FAULT:
    case RECORD_RING:
        buffer_add(key, &record->code, sizeof(record->code));
        return true;
    default:
        return false;
    }
}

/* Whether ktrace is following the thread whose fork, exec or exit lkst tells of. */
static bool is_told_better(const struct analysis *analysis, const struct record *record)
{
    const struct recording *own = analysis->recording;

    if (!own->flight || (record->kind != RECORD_FORK && record->kind != RECORD_EXEC && record->kind != RECORD_EXIT))
        return false;
    for (const struct recording *other = analysis->recordings; other; other = other->next)
        if (!other->flight && other->running && other->boot == own->boot &&
            decoder_points(other->decoder) & POINT_PROCESSES && decoder_thread(other->decoder, record->tid))
            return true;
    return false;
}

static void forget_old(struct twins *twins, u64 now)
{
    struct sighting *oldest;

    while ((oldest = map_next(twins->sightings, NULL)) && oldest->time + CLOSE_TIME < now)
        map_remove(twins->sightings, oldest);
}

static bool is_alone(const struct analysis *analysis)
{
    for (const struct recording *other = analysis->recordings; other; other = other->next)
        if (other != analysis->recording && other->boot == analysis->recording->boot)
            return false;
    return true;
}

bool twins_is_second(struct twins *twins, const struct event *event, struct task *task)
{
    struct analysis *analysis = twins->analysis;
    const struct recording *own = analysis->recording;
    const struct record *record = event->record;
    struct buffer *key = &analysis->scratch;

    if (event->call)
        return is_second_call(analysis, event, task);
    if (is_told_better(analysis, record))
        return true;
    forget_old(twins, analysis->now);
    key->length = 0;
    buffer_add(key, (u32[]){own->boot, record->kind, record->tid}, 3 * sizeof(u32));
    if (record->flags & RECORD_REPEATED || (!twins->sightings->count && is_alone(analysis)) || !describe(key, record))
        return false;
    struct sighting *sighting = map_obtain(twins->sightings, key->data, key->length, sizeof(*sighting));
    if (!sighting->recording)
        *sighting = (struct sighting){analysis->now, own->number};
    return sighting->recording != own->number;
}
