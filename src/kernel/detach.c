#include "kernel/detach.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_THREADS 64

struct work {
    const int *descriptors;
    size_t count, next;
};

static void *close_some(void *argument)
{
    struct work *work = argument;

    for (size_t i; (i = __atomic_fetch_add(&work->next, 1, __ATOMIC_RELAXED)) < work->count;)
        close(work->descriptors[i]);
    return NULL;
}

void detach_all(const int *descriptors, size_t count)
{
    struct work work = {descriptors, count};
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (started + 1 < MINIMUM(count, MOST_THREADS) &&
           pthread_create(&threads[started], NULL, close_some, &work) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close_some(&work);
    while (started)
        pthread_join(threads[--started], NULL);
}

void detach_allow_many(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
