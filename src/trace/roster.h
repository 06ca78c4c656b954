/*
 * What a writer remembers of the records that it has seen, to repeat in later chunks: who each live thread is, each
 * process's command line, the cgroups' names and the recording's description. A zeroed roster is ready.
 */
#pragma once

#include "abi/blob.h"
#include "base/buffer.h"
#include "base/map.h"
#include "trace/record.h"

struct roster_thread {
    struct record_task task;
    u64 named_in;            /* one more than the last chunk that holds `task` */
    struct buffer arguments; /* of an exec in progress */
    u64 arguments_length;
};

/* The bytes and `number` of a record_text. */
struct roster_text {
    struct buffer bytes;
    u64 number;
};

struct roster {
    struct map threads;       /* tid to roster_thread */
    struct map command_lines; /* pid to roster_text */
    struct map cgroups;       /* id to roster_text */
    struct buffer info;
};

/* Whether a record is worth a call of roster_note. */
static inline bool roster_wants(const struct record *record)
{
    if (record->kind == RECORD_BLOB)
        return ((const struct record_blob *)record)->type == BLOB_ARGUMENTS;
    return record->kind != RECORD_CALL && record->kind != RECORD_RETURN && record->kind != RECORD_EVENT;
}

void roster_note(struct roster *roster, const struct record *record);
void roster_forget_thread(struct roster *roster, u64 tid);
void roster_free(struct roster *roster);
