/*
 * Packing: the step between records and zstd. A record is mostly the same as the last one of its thread, kind and
 * code, so it is stored as the fields that differ. This shrinks a call from 150 bytes to about 12 at a fifth of the
 * cost of letting zstd find the same thing. Packing knows no kinds, so a reader unpacks those that it does not know.
 * Each chunk starts from a zeroed state. docs/format.md gives the bytes.
 */
#pragma once

#include "trace/record.h"

#define PACK_SLOTS 256
#define PACK_WORDS 6

/* The most that packing adds to a record. */
#define PACK_OVERHEAD 64

struct pack_slot {
    u64 shape; /* size, kind, flags, cpu and abi */
    u64 ids;   /* pid and tid */
    u64 words[PACK_WORDS];
    u64 code;
};

struct pack_state {
    u64 time;
    u32 sequences[PACK_SLOTS]; /* by the low byte of the tid */
    struct pack_slot slots[PACK_SLOTS];
};

/* Packs a record at `to`, and returns the end. */
u8 *pack_record(struct pack_state *state, u8 *to, const struct record *record);

/*
 * Unpacks the record at `from` into room for RECORD_SIZE_LIMIT bytes, and returns where the next starts, or NULL if it
 * is malformed. PACK_READ_AHEAD bytes after `end` must be readable.
 */
#define PACK_READ_AHEAD 128
const u8 *unpack_record(struct pack_state *state, const u8 *from, const u8 *end, struct record *record);
