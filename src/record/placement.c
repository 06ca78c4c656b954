#include "record/placement.h"

#include "base/clock.h"

#define SHORTEST_GAUGE (2 * MILLISECOND)

void placement_start(struct placement *placement)
{
    *placement = (struct placement){0};
    sched_getaffinity(0, sizeof(placement->allowed), &placement->allowed);
}

static void drain_on(struct placement *placement, const cpu_set_t *cpus)
{
    if (CPU_EQUAL(cpus, &placement->draining))
        return;
    placement->draining = *cpus;
    sched_setaffinity(0, sizeof(*cpus), cpus);
}

static int policy_of(u32 tid)
{
    return sched_getscheduler((pid_t)tid) & ~SCHED_RESET_ON_FORK;
}

/*
 * A flood is drained on its own CPU, so that whatever holds up the drainer holds up the program too. That takes a
 * drainer which preempts the program. It is not tied there: it stays until a real-time task wants the CPU.
 */
static bool join_flood(struct placement *placement, const struct ring_gauge *gauge)
{
    cpu_set_t flooded;

    if (gauge->flooded < 0 || !CPU_ISSET(gauge->flooded, &placement->allowed) || policy_of(0) != SCHED_FIFO)
        return false;
    int policy = policy_of(gauge->flooder);
    if (policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE)
        return false;
    CPU_ZERO(&flooded);
    CPU_SET(gauge->flooded, &flooded);
    if (sched_getcpu() != gauge->flooded)
        drain_on(placement, &flooded);
    drain_on(placement, &placement->allowed);
    return true;
}

/* The scheduler likes to wake the collector where the doorbell rang, at the cost of the very program that is traced. */
void placement_update(struct placement *placement, struct ring_set *rings, struct sink *sink, u64 now)
{
    const cpu_set_t *allowed = &placement->allowed;
    struct ring_gauge gauge;
    cpu_set_t quiet;

    if (now < placement->time + SHORTEST_GAUGE || CPU_COUNT(allowed) < 2)
        return;
    ring_set_gauge(rings, now - placement->time, &gauge);
    placement->time = now;
    CPU_AND(&gauge.busy, &gauge.busy, allowed);
    CPU_XOR(&quiet, allowed, &gauge.busy);
    const cpu_set_t *best = CPU_COUNT(&quiet) > 0 ? &quiet : allowed;
    if (!join_flood(placement, &gauge))
        drain_on(placement, best);
    if (CPU_EQUAL(best, &placement->writing))
        return;
    placement->writing = *best;
    /* Help is of no use on the one CPU that the writing thread fills already. */
    sink_move(sink, best, CPU_COUNT(best) == 1 ? &gauge.busy : allowed);
}
