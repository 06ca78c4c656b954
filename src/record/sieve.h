/*
 * Keeps only the calls that pass a filter which the hooks cannot apply: one by path, which needs to know what each
 * descriptor is. It holds a call's records until it can judge them, and renumbers so that what it drops leaves no gap.
 */
#pragma once

#include "decode/filter.h"
#include "kernel/ring_set.h"

struct sieve;

struct sieve *sieve_new(struct filter *filter, ring_consumer *pass, void *context);
void sieve_take(struct sieve *sieve, const struct record *record);

/* Judges the calls that are still open, and frees the sieve. */
void sieve_finish(struct sieve *sieve);
