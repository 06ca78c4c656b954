#include "record/seal_queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"

#define LENGTH 256
#define UNUSED_KEPT 8
#define HELPER_LIMIT 3

/* By how many chunks wait to be sealed. */
#define QUICK_FROM 3
#define HASTY_FROM 6
#define HELPED_FROM 10

struct slot {
    struct chunk chunk;
    struct sealed_chunk sealed;
    bool ready;
    u64 took; /* to seal */
};

struct seal_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_room, has_work, wants_help;
    struct slot slots[LENGTH];
    u64 written, claimed, added; /* counts of chunks, each at most the next */
    bool closed;
    bool disk_is_slower;
    struct buffer unused[LENGTH + HELPER_LIMIT + 1]; /* the last one freed is reused first, so few are ever touched */
    size_t unused_count;

    /* The writing thread's. */
    struct chunk_codec codec;
    u64 handed_at; /* 0 if it holds no chunk */

    pthread_t helpers[HELPER_LIMIT];
    int helper_count;
};

static void *help(void *context);

struct seal_queue *seal_queue_new(void)
{
    struct seal_queue *queue = memory_new(sizeof(*queue));
    pthread_mutexattr_t lending;
    cpu_set_t cpus;

    /* The thread that adds is real-time, and must not wait for a holder that has been preempted. */
    pthread_mutexattr_init(&lending);
    pthread_mutexattr_setprotocol(&lending, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(&queue->lock, &lending) != 0)
        pthread_mutex_init(&queue->lock, NULL);
    pthread_mutexattr_destroy(&lending);
    pthread_cond_init(&queue->has_room, NULL);
    pthread_cond_init(&queue->has_work, NULL);
    pthread_cond_init(&queue->wants_help, NULL);
    int wanted = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? MINIMUM(CPU_COUNT(&cpus) - 1, HELPER_LIMIT) : 0;
    while (queue->helper_count < wanted && pthread_create(&queue->helpers[queue->helper_count], NULL, help, queue) == 0)
        queue->helper_count++;
    return queue;
}

void seal_queue_move(struct seal_queue *queue, const cpu_set_t *cpus)
{
    for (int i = 0; i < queue->helper_count; i++)
        pthread_setaffinity_np(queue->helpers[i], sizeof(*cpus), cpus);
}

static struct buffer take_unused(struct seal_queue *queue)
{
    return queue->unused_count ? queue->unused[--queue->unused_count] : (struct buffer){0};
}

/* What a burst took is given back by degrees. */
static void give_back(struct seal_queue *queue, struct buffer *buffer)
{
    buffer->length = 0;
    if (queue->written == queue->added && queue->unused_count >= UNUSED_KEPT)
        buffer_free(buffer);
    else
        queue->unused[queue->unused_count++] = *buffer;
    *buffer = (struct buffer){0};
}

/* Filling a new buffer page fault by page fault is slower than the rings can fill. */
static void prepare(struct buffer *buffer, size_t length)
{
    size_t page = (size_t)getpagesize();

    if (buffer->data || length < 2 * page)
        return;
    char *bytes = buffer_reserve(buffer, length + length / 8);
    madvise(bytes + -(size_t)bytes % page, length - page, MADV_POPULATE_WRITE);
}

void seal_queue_add(struct seal_queue *queue, struct chunk *chunk)
{
    size_t length = chunk->packed.length;

    pthread_mutex_lock(&queue->lock);
    while (queue->added - queue->written == LENGTH)
        pthread_cond_wait(&queue->has_room, &queue->lock);
    queue->slots[queue->added++ % LENGTH] = (struct slot){.chunk = *chunk, .sealed.header = chunk->header};
    chunk->packed = take_unused(queue);
    bool behind = queue->added - queue->claimed >= HELPED_FROM;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_work);
    if (behind)
        pthread_cond_signal(&queue->wants_help);
    prepare(&chunk->packed, length);
}

void seal_queue_wait(struct seal_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->written < queue->added)
        pthread_cond_wait(&queue->has_room, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

void seal_queue_close(struct seal_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_work);
    pthread_cond_broadcast(&queue->wants_help);
}

/* Seals the first chunk that nobody has claimed, and lets go of the lock meanwhile. */
static void seal_one(struct seal_queue *queue, struct chunk_codec *codec)
{
    u64 waiting = queue->added - queue->claimed;
    struct slot *slot = &queue->slots[queue->claimed++ % LENGTH];
    enum chunk_effort effort = waiting < QUICK_FROM || queue->disk_is_slower ? CHUNK_SMALL
                               : waiting < HASTY_FROM                        ? CHUNK_QUICK
                                                                             : CHUNK_HASTY;
    struct error error;

    slot->sealed.bytes = take_unused(queue);
    pthread_mutex_unlock(&queue->lock);
    u64 started = io_clock(CLOCK_MONOTONIC);
    if (chunk_seal(codec, &slot->chunk, effort, &slot->sealed.bytes, &error) < 0)
        slot->sealed.error = memcpy(memory_new(sizeof(error)), &error, sizeof(error));
    slot->took = io_clock(CLOCK_MONOTONIC) - started;
    pthread_mutex_lock(&queue->lock);
    give_back(queue, &slot->chunk.packed);
    slot->ready = true;
}

static void *help(void *context)
{
    struct seal_queue *queue = context;
    struct chunk_codec codec = {0};

    pthread_mutex_lock(&queue->lock);
    while (!queue->closed || queue->claimed < queue->added) {
        if (!queue->closed && queue->added - queue->claimed < HELPED_FROM) {
            pthread_cond_wait(&queue->wants_help, &queue->lock);
            continue;
        }
        while (queue->added - queue->claimed > (queue->closed ? 0 : HASTY_FROM)) {
            seal_one(queue, &codec);
            pthread_cond_signal(&queue->has_work);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    chunk_codec_free(&codec);
    return NULL;
}

static void retire(struct seal_queue *queue, u64 spent)
{
    struct slot *slot = &queue->slots[queue->written++ % LENGTH];

    queue->disk_is_slower = spent > MAXIMUM(slot->took, 2 * MILLISECOND);
    give_back(queue, &slot->sealed.bytes);
    free(slot->sealed.error);
    pthread_cond_signal(&queue->has_room);
}

const struct sealed_chunk *seal_queue_next(struct seal_queue *queue)
{
    u64 spent = io_clock(CLOCK_MONOTONIC) - queue->handed_at;

    pthread_mutex_lock(&queue->lock);
    if (queue->handed_at)
        retire(queue, spent);
    struct slot *slot = &queue->slots[queue->written % LENGTH];
    while (queue->written == queue->added ? !queue->closed : !slot->ready) {
        if (queue->claimed < queue->added)
            seal_one(queue, &queue->codec);
        else
            pthread_cond_wait(&queue->has_work, &queue->lock);
    }
    bool ended = queue->written == queue->added;
    pthread_mutex_unlock(&queue->lock);
    queue->handed_at = ended ? 0 : io_clock(CLOCK_MONOTONIC);
    return ended ? NULL : &slot->sealed;
}

void seal_queue_free(struct seal_queue *queue)
{
    seal_queue_close(queue);
    while (queue->helper_count > 0)
        pthread_join(queue->helpers[--queue->helper_count], NULL);
    while (queue->unused_count > 0)
        buffer_free(&queue->unused[--queue->unused_count]);
    chunk_codec_free(&queue->codec);
    free(queue);
}
