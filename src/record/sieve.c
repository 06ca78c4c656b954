#include "record/sieve.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"

enum verdict {
    UNDECIDED,
    KEPT,
    DROPPED
};

struct holding {
    struct buffer records; /* each aligned to 8 bytes */
    enum verdict verdict;  /* on the call in progress */
    u32 dropped;           /* how many of the thread's records, ever */
};

struct sieve {
    struct filter *filter;
    struct decoder *decoder;
    struct map threads; /* tid to holding */
    ring_consumer *pass;
    void *context;
};

static struct holding *holding_of(struct sieve *sieve, u32 tid)
{
    return map_obtain_number(&sieve->threads, tid, sizeof(struct holding));
}

static void hold(struct holding *holding, const struct record *record)
{
    buffer_add(&holding->records, record, record->size);
    buffer_repeat(&holding->records, 0, ALIGN_UP(record->size, 8) - record->size);
}

static void release(struct sieve *sieve, struct holding *holding, enum verdict verdict)
{
    for (size_t at = 0; at < holding->records.length;) {
        struct record *record = (struct record *)(holding->records.data + at);

        at += ALIGN_UP(record->size, 8);
        holding->dropped += verdict == DROPPED;
        record->sequence -= holding->dropped;
        if (verdict != DROPPED)
            sieve->pass(sieve->context, record);
    }
    holding->records.length = 0;
}

static void judge(void *context, const struct event *event)
{
    struct sieve *sieve = context;
    struct holding *holding = map_find_number(&sieve->threads, event->thread->tid);
    bool ends = event->kind == EVENT_RETURN || event->kind == EVENT_UNFINISHED;

    if (!holding || holding->verdict != UNDECIDED)
        return;
    if (ends) {
        holding->verdict = filter_passes(sieve->filter, event) ? KEPT : DROPPED;
    } else if (event->record->kind == RECORD_FORK || event->record->kind == RECORD_EXEC) {
        /* Other records rest on these two, so they cannot wait for the result. */
        const struct call *call = &event->thread->call;
        bool passes = event->thread->in_call && !sieve->filter->has_statuses &&
                      filter_passes_name(sieve->filter, call) && filter_passes_path(sieve->filter, event->thread, call);

        holding->verdict = passes ? KEPT : DROPPED;
    }
}

struct sieve *sieve_new(struct filter *filter, ring_consumer *pass, void *context)
{
    struct sieve *sieve = memory_new(sizeof(*sieve));

    *sieve = (struct sieve){.filter = filter, .pass = pass, .context = context};
    sieve->decoder = decoder_new(&(struct decoder_options){.descriptors = true, .take = judge, .context = sieve});
    return sieve;
}

static void forget(struct sieve *sieve, struct holding *holding)
{
    buffer_free(&holding->records);
    map_remove(&sieve->threads, holding);
}

static void feed(struct sieve *sieve, const struct record *record)
{
    struct record_call call = {0};

    decoder_feed(sieve->decoder, record->kind == RECORD_CALL ? memcpy(&call, record, record->size) : record);
}

/* A thread that execs takes the id of its process's first. */
static void follow_exec(struct sieve *sieve, const struct record_text *exec)
{
    struct holding *former = exec->number != exec->record.tid ? map_find_number(&sieve->threads, exec->number) : NULL;

    if (former) {
        struct holding *heir = holding_of(sieve, exec->record.tid), swapped = *heir;

        *heir = *former;
        *former = swapped;
        forget(sieve, former);
    }
}

void sieve_take(struct sieve *sieve, const struct record *record)
{
    bool of_call = record->kind == RECORD_CALL || record->kind == RECORD_BLOB || record->kind == RECORD_RETURN;

    if (record->kind == RECORD_EXEC)
        follow_exec(sieve, (const struct record_text *)record);
    if (record->flags & RECORD_UNSEQUENCED && record->kind != RECORD_EXIT) {
        feed(sieve, record);
        sieve->pass(sieve->context, record);
        return;
    }
    struct holding *holding = holding_of(sieve, record->tid);
    feed(sieve, record);
    if (holding->verdict != UNDECIDED || !of_call || record->kind == RECORD_CALL)
        release(sieve, holding, holding->verdict == KEPT ? KEPT : DROPPED);
    if (record->kind == RECORD_CALL)
        holding->verdict = UNDECIDED;
    hold(holding, record);
    if (!of_call || holding->verdict != UNDECIDED)
        release(sieve, holding, of_call ? holding->verdict : KEPT);
    if (record->kind == RECORD_RETURN)
        holding->verdict = UNDECIDED;
    if (record->kind == RECORD_EXIT)
        forget(sieve, holding);
}

void sieve_finish(struct sieve *sieve)
{
    if (!sieve)
        return;
    decoder_finish(sieve->decoder);
    for (struct holding *holding; (holding = map_next(&sieve->threads, NULL));) {
        release(sieve, holding, holding->verdict == KEPT ? KEPT : DROPPED);
        forget(sieve, holding);
    }
    decoder_free(sieve->decoder);
    map_free(&sieve->threads);
    free(sieve);
}
