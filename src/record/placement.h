/* Keeps the collector's threads on the CPUs where they cost the traced program least and lose nothing of it. */
#pragma once

#include "kernel/ring_set.h"
#include "record/sink.h"

struct placement {
    cpu_set_t allowed, draining, writing; /* the CPUs that the collector may use, and those that its threads do */
    u64 time;                             /* of the last choice */
};

void placement_start(struct placement *placement);

/* For the draining thread, after a busy drain. */
void placement_update(struct placement *placement, struct ring_set *rings, struct sink *sink, u64 now);
