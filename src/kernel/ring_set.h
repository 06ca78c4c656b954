/* The consumer's side of ring.h: every CPU's lanes, read as one stream in order of time. */
#pragma once

#include <sched.h>

#include "base/error.h"
#include "kernel/ring.h"

struct bpf_map;
struct ring_set;

/* The size of each CPU's main lane when the user names none: 16m, or less where the total would pass 256m. */
u64 ring_set_default_size(void);

/* Sizes the map before its object loads. `size` is rounded up to a power of two. */
int ring_set_configure(struct bpf_map *rings, u64 size, struct ring_geometry *geometry, struct error *error);

/* Maps the rings after the object loads, and before any of its programs is attached. */
struct ring_set *ring_set_open(struct bpf_map *rings, struct bpf_map *doorbell, u64 size, struct error *error);

/* One ring in ordinary memory, for a producer in this process. */
struct ring_set *ring_set_local(u64 size, struct ring **ring, struct ring_geometry *geometry);
void ring_set_close(struct ring_set *set);

/* Readable when a lane wants draining; -1 for a local ring. */
int ring_set_fd(const struct ring_set *set);

/*
 * Hands over the records stamped up to `horizon`, oldest first, with a RECORD_LOST at each gap, and returns how many.
 * Read the clock for `horizon` before the call: then no record overtakes one that was published before it was made.
 */
typedef void ring_consumer(void *context, const struct record *record);
u64 ring_set_drain(struct ring_set *set, u64 horizon, ring_consumer *consume, void *context);

/* How full the fullest lane is, in percent. */
unsigned ring_set_fullness(const struct ring_set *set);

struct ring_gauge {
    cpu_set_t busy;
    int flooded; /* the CPU with the most I/O data, if a moment without draining would shed some; else -1 */
    u32 flooder; /* the thread that last recorded there */
};

/* Judges the CPUs by what was drained from them since the last call, `elapsed` nanoseconds ago. */
void ring_set_gauge(struct ring_set *set, u64 elapsed, struct ring_gauge *gauge);

/* Whether some program holds a lane now. */
bool ring_set_is_busy(const struct ring_set *set);

/* The sum of the lanes' `shed`. */
u64 ring_set_shed(const struct ring_set *set);
