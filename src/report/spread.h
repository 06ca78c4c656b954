/*
 * How durations are spread, in memory that does not grow with their number. The first few are kept as they are. After
 * that each power of two has 16 buckets, so a percentile is within about 3%. A zeroed spread is empty and ready.
 */
#pragma once

#include "base/types.h"

#define SPREAD_EXACT 16
#define SPREAD_OCTAVES 65

struct spread {
    u64 count, total, least, most;
    u64 *values;      /* the durations; above SPREAD_EXACT of them, the counts of the buckets from `first` */
    u16 first, width; /* in buckets */
};

void spread_add(struct spread *spread, u64 value);
void spread_free(struct spread *spread);

/* The least value that `percent` of them do not exceed; 0 if there are none. */
u64 spread_percentile(const struct spread *spread, unsigned percent);

/* Which power of two a value is below: 0 for 0, 1 for 1, 2 for 2 and 3. */
static inline unsigned spread_octave(u64 value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

/* Fills in exactly how many values are in each octave. */
void spread_octaves(const struct spread *spread, u64 counts[SPREAD_OCTAVES]);
