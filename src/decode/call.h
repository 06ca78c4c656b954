/* One system call as the trace shows it: its entry, the memory that was copied for it, and its result. */
#pragma once

#include "abi/call.h"
#include "abi/names.h"
#include "trace/record.h"

/* A blob with its fragments joined. */
struct blob {
    struct record record; /* the header of its last fragment */
    u16 type;             /* enum blob_type */
    u16 index;
    u8 slot;
    u8 state;    /* enum blob_state */
    bool broken; /* some fragments were lost */
    s32 fd;
    u64 full;
    const char *bytes;
    size_t length;
};

struct call {
    const struct abi_call *row; /* the variant that its arguments pick; NULL if no table has the call */
    enum abi_id abi;
    u32 number;
    bool entered;  /* its CALL is in the trace, so `entry` and `slots` are valid */
    bool unpacked; /* `slots` are the row's; false while those of a packed call are not known */
    bool returned; /* `end` and `result` are valid */
    struct record_call entry;
    u64 slots[ABI_ARGUMENT_LIMIT];
    u64 end;
    s64 result;

    struct blob *blobs; /* those that the decoder was asked to keep */
    size_t blob_count;

    /* If the decoder follows descriptors; each is NULL where the trace does not say. */
    struct file *files[ABI_ARGUMENT_LIMIT]; /* by position: what each descriptor argument was at the entry, and
                                               what a path such as /proc/self/fd/3 led to */
    struct file *directory;                 /* the working directory at the entry */
    struct file *opened;                    /* what the descriptor that it returned is */

    /* The consumer's own; zero in a new call. */
    u64 mark;
    bool announced;
};

static inline enum call_id call_id(const struct call *call)
{
    return call->row ? call->row->id : CALL_UNKNOWN;
}

static inline u32 call_classes(const struct call *call)
{
    return call->row ? call->row->classes : 0;
}

/* Whether the arguments are known, and have a row to be read by. */
static inline bool call_has_arguments(const struct call *call)
{
    return call->row && call->unpacked;
}

/* The value of the row's argument at `position`, for a call that has arguments. */
static inline u64 call_argument(const struct call *call, size_t position)
{
    return position < call->row->argument_count ? abi_argument_value(call->row, position, call->slots) : 0;
}

/* The error number, or 0. */
static inline int call_errno(const struct call *call)
{
    return call->returned && abi_is_error(call->result) ? (int)-call->result : 0;
}

/* Whether both ends were seen when they happened, so that call_duration is true. */
static inline bool call_is_timed(const struct call *call)
{
    return call->entered && call->returned && !(call->entry.record.flags & (RECORD_IN_PROGRESS | RECORD_REBUILT));
}

/* For a call that began before tracing did, the least that it can have taken. */
static inline u64 call_duration(const struct call *call)
{
    return call->entered && call->returned && call->end > call->entry.record.time ? call->end - call->entry.record.time
                                                                                  : 0;
}

/* The name, or "[470]" for a call that no table has. */
void call_print_name(struct buffer *out, const struct call *call);

/* What the argument at `position` pointed to at the entry, or at the exit. NULL if it was not kept. */
const struct blob *call_blob(const struct call *call, size_t position, bool at_exit);

/* The last kept blob of a type, for the message with that index (0 outside sendmmsg and recvmmsg); or NULL. */
const struct blob *call_blob_of_type(const struct call *call, enum blob_type type, size_t index);

/* The position of the row's `nth` path argument, from 0; -1 if it has no such. */
int call_path_position(const struct call *call, size_t nth);

/*
 * Appends the path argument at `position`, made absolute if its directory is known, as decode/path.h joins them.
 * A NULL or empty path beside a descriptor gives that descriptor's name. Returns false, adding nothing, if it is not
 * known. `solid`, unless it is NULL, gets the path's count of solid names.
 */
bool call_path(const struct call *call, size_t position, struct buffer *out, u32 *solid);

/* Whether the call opens a file by its path or handle. If so, *flags are its O_ flags, unless the trace lacks them. */
bool call_opens(const struct call *call, u64 *flags);

/* Whether all of the blob is there. */
static inline bool blob_is_whole(const struct blob *blob)
{
    return !blob->broken && !(blob->state & (BLOB_FAULT | BLOB_SHED | BLOB_CUT)) && blob->length >= blob->full;
}

/* Why it is not: "lost", "fault", "shed" or "cut". NULL for a whole one. */
const char *blob_shortfall(const struct blob *blob);
