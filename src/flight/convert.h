/* Turns the records of the rings, given in order of time, into those of a trace file. It trusts nothing in them. */
#pragma once

#include "flight/names.h"
#include "trace/writer.h"

struct converter {
    struct trace_writer *writer;
    struct notes notes;
    struct namer namer;
    struct map threads; /* by tid */
    struct thread *recent[256];
    u32 files;    /* counts the files, each of which must name its threads anew */
    u32 breaks;   /* counts the places where calls may be missing */
    u64 time;     /* of the newest record written */
    u64 swept_at; /* when threads that have ended were last forgotten */
    u64 events, lost;
    struct buffer record;
    /* If set, gives the path of a cgroup, to free, or NULL. */
    char *(*cgroup_path)(u64 id, u32 member);
    struct map cgroups;
};

/* Takes over the notes. A zeroed converter is ready for this, and may be given new notes at any time. */
void converter_set_notes(struct converter *converter, struct notes *notes);
void converter_close(struct converter *converter);

/* Starts a file, which stays the caller's. `info` has keys for its RECORD_INFO beside those of the notes. */
void converter_begin(struct converter *converter, struct trace_writer *writer, const struct buffer *info, u64 time);

/* Adds a record whose size has been checked. Names are always wanted, even from before the file's first event. */
void converter_add(struct converter *converter, const struct flight_record *record);

/* Tells of events that were overwritten, or are missing from a dump. */
void converter_add_gap(struct converter *converter, u64 count, u16 cpu, u64 time);
