#include "report/spread.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define STEP_BITS 4
#define STEPS (1U << STEP_BITS)

static unsigned bucket_of(u64 value)
{
    if (value < STEPS)
        return (unsigned)value;
    unsigned shift = spread_octave(value) - 1 - STEP_BITS;
    return shift * STEPS + (unsigned)(value >> shift);
}

static u64 middle_of(unsigned bucket)
{
    if (bucket < 2 * STEPS)
        return bucket;
    unsigned shift = bucket / STEPS - 1;
    return ((u64)(STEPS + bucket % STEPS) << shift) + (1ULL << (shift - 1));
}

static void widen(struct spread *spread, unsigned bucket)
{
    unsigned first = bucket / STEPS * STEPS, end = first + STEPS;

    if (spread->width) {
        first = MINIMUM(first, spread->first);
        end = MAXIMUM(end, (unsigned)spread->first + spread->width);
    }
    u64 *counts = memory_new((end - first) * sizeof(u64));
    if (spread->width)
        memcpy(counts + (spread->first - first), spread->values, spread->width * sizeof(u64));
    free(spread->values);
    spread->values = counts;
    spread->first = first;
    spread->width = end - first;
}

static inline void count_value(struct spread *spread, u64 value)
{
    unsigned bucket = bucket_of(value);

    if (UNLIKELY(bucket - spread->first >= spread->width))
        widen(spread, bucket);
    spread->values[bucket - spread->first]++;
}

static void keep_in_order(struct spread *spread, u64 value)
{
    size_t place = spread->count;

    spread->values = memory_resize(spread->values, place + 1, sizeof(u64));
    for (; place > 0 && spread->values[place - 1] > value; place--)
        spread->values[place] = spread->values[place - 1];
    spread->values[place] = value;
}

void spread_add(struct spread *spread, u64 value)
{
    if (UNLIKELY(spread->count == SPREAD_EXACT)) {
        u64 kept[SPREAD_EXACT];

        memcpy(kept, spread->values, sizeof(kept));
        for (size_t i = 0; i < SPREAD_EXACT; i++)
            count_value(spread, kept[i]);
    }
    if (LIKELY(spread->count >= SPREAD_EXACT))
        count_value(spread, value);
    else
        keep_in_order(spread, value);
    spread->least = spread->count ? MINIMUM(spread->least, value) : value;
    spread->most = MAXIMUM(spread->most, value);
    spread->total += value;
    spread->count++;
}

void spread_free(struct spread *spread)
{
    free(spread->values);
}

u64 spread_percentile(const struct spread *spread, unsigned percent)
{
    u64 rank = MAXIMUM(1, (spread->count * percent + 99) / 100);
    unsigned place = 0;

    if (rank >= spread->count)
        return spread->most;
    if (spread->count <= SPREAD_EXACT)
        return spread->values[rank - 1];
    for (u64 seen = spread->values[0]; seen < rank;)
        seen += spread->values[++place];
    u64 middle = middle_of(spread->first + place);
    return MAXIMUM(spread->least, MINIMUM(middle, spread->most));
}

void spread_octaves(const struct spread *spread, u64 counts[SPREAD_OCTAVES])
{
    memset(counts, 0, SPREAD_OCTAVES * sizeof(u64));
    for (size_t i = 0; spread->count <= SPREAD_EXACT && i < spread->count; i++)
        counts[spread_octave(spread->values[i])]++;
    for (unsigned i = 0; i < spread->width; i++)
        counts[spread_octave(middle_of(spread->first + i))] += spread->values[i];
}
