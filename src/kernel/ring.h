/*
 * The drained ring: how records get from BPF programs to a collector. This is the layout that both sides share;
 * ring_writer.h is the producer and ring_set.h the consumer.
 *
 * Each CPU has one element of an mmapable array: this header, then the bytes of RING_LANES lanes. A lane is a byte
 * ring with one writer at a time. A program takes the first free lane, so one that interrupts or preempts another
 * writes to a smaller spare lane and never waits. A record that starts before the end of a lane runs on into slack
 * after it, so records are contiguous and are built in place. Positions only grow; `position & mask` is the offset.
 *
 * A full lane drops records and counts them, and goes on dropping until an eighth is free, so that loss comes as one
 * gap. The next record is then preceded by a RECORD_LOST. In a lane its count is cumulative, which lets the consumer
 * report a gap that nothing follows without counting it twice.
 *
 * One shared BPF ring buffer was rejected: its lock costs half as much again once two CPUs record.
 */
#pragma once

#include "trace/record.h"

#define RING_LANES 4
#define RING_RECORD_LIMIT (4096 + 256)
#define RING_SIZE_LOWEST (64 * KIB)
#define RING_SIZE_HIGHEST (256 * MIB)

struct ring_lane {
    /* The producer's. */
    u64 busy;
    u64 cursor;  /* the end of what is written */
    u64 head;    /* the end of what is published */
    u64 wake_at; /* ring the doorbell when `head` reaches this */
    u32 base;    /* the offset of the lane's bytes in the ring */
    u32 mask;
    u32 room; /* the lane's size, or 0 during a gap */
    u32 index;
    u64 lost;
    u64 gap_time;

    /* The consumer's. */
    _Alignas(64) u64 tail;

    _Alignas(64) u64 shed; /* how often the producer left data out, having passed ring_is_pressed */
    u64 missed;            /* lost without holding the lane; added to atomically */
};

struct ring {
    struct ring_lane lanes[RING_LANES];
};

/* Which lane a program holds. It is plain numbers, so that it can be passed to a global function. */
struct ring_claim {
    u32 ring;
    u32 lane;
};

/* What a BPF object is told before it loads. */
struct ring_geometry {
    u32 count;
    u32 last_offset; /* the highest at which a record of RING_RECORD_LIMIT bytes fits */
};
