/* What the recorder's hooks and its collector both see: settings, plans and the state of a thread. */
#pragma once

#include "abi/plan.h"
#include "kernel/ring.h"
#include "record/stack_part.h"
#include "trace/points.h"

#define FRAGMENT_SIZE 4096
#define STRUCTURE_LIMIT (64 * KIB)
#define VECTOR_LIMIT MIB
#define SEGMENT_LIMIT 1024 /* the kernel's, on iovecs and on messages */

/* BPF cannot include <ktrace/utrace.h>, so plans.c checks these against it. */
#define UTRACE_OPTION 0x6b747263
#define UTRACE_LABEL_LIMIT 63
#define UTRACE_DATA_LIMIT 2048

/* Fixed before the hooks load, so that the verifier removes what is not used. */
struct hook_settings {
    u64 io_bytes, vector_bytes;
    u64 slower_than;
    u32 pid_namespace; /* the tracer's, by inode number */
    bool failed_only;
    bool offered;  /* copy written data at entry */
    bool counting; /* count calls and do not record them */
    bool by_cgroup;
    bool unprivileged; /* stop at a set-id program */
    bool attaching;
    bool stacks;
};

enum plan_mode {
    MODE_FILTERED, /* subject to failed_only and slower_than */
    MODE_SKIPPED,
    MODE_ALWAYS,
};

struct plan_entry {
    u8 at_entry, at_exit; /* a bit for each capture that has work then */
    u8 repeatable; /* those whose entry work can be done at exit instead, as the call does not change the bytes */
    u8 mode;
    bool plain_data; /* all that it copies is the first capture, a CAPTURE_DATA */
    u16 variant_of;  /* one more than the index of the call's own entry; 0 in a free variant slot */
    u32 selector;
    u32 unused;
    struct call_plan plan;
};

/* The native ABI's calls, the compatible one's, one entry for every other call, then a hash table of variants. */
#define PLAN_UNKNOWN (2 * ABI_CALL_LIMIT)
#define PLAN_VARIANTS (PLAN_UNKNOWN + 1)
#define VARIANT_BITS 12
#define VARIANT_PROBES 16
#define PLAN_COUNT (PLAN_VARIANTS + (1 << VARIANT_BITS) + VARIANT_PROBES)

static inline __attribute__((always_inline)) u32 plan_variant_home(u32 index, u32 selector)
{
    return PLAN_VARIANTS + ((selector * 0x85ebca6bU + index) * 0x9e3779b1U >> (32 - VARIANT_BITS));
}

/* Where a thread is with respect to calls. */
enum phase {
    PHASE_NONE,
    PHASE_OPEN,
    PHASE_HELD, /* whether it is recorded depends on its end */
    PHASE_HIDDEN,
    PHASE_FOUND,   /* it was in progress at attach */
    PHASE_UNKNOWN, /* no hook has run since attach, so one may be in progress */
    PHASE_NEWBORN, /* the child's side of a fork, which some architectures report as a return */
    PHASE_WAITING, /* a launched command, before its execve */
};

/* The blob that is being written. */
struct blob_draft {
    u64 full;
    u64 budget;   /* how many more bytes may be kept */
    u64 address;  /* of the next byte, */
    u64 left;     /* and how many follow it there */
    u64 vector;   /* the next iovec or string pointer, */
    u32 segments; /* and how many there are */
    u32 offset;
    u64 last; /* the position of the last fragment in the lane, if there is one */
    s32 fd;
    u16 type, index;
    u8 arg, state;
    bool has_fragment, dropped;
};

/* A traced thread. */
struct traced {
    u32 traced; /* changed by exchange, so that one party starts or ends a thread */
    u32 points;
    struct record header; /* of its next record, but for size, kind and flags */
    u64 args[6];
    s64 result;
    u16 plan;
    u8 phase;
    u8 pending; /* captures to repeat at exit, having met a page that was not in memory */
    bool packed_pending;
    bool named; /* its RECORD_TASK is in a ring, and was made from the next four */
    u64 comm[2], cred, cgroups;
    struct ring_claim claim;

    /* For the captures. */
    u32 copying;  /* the points in force for them */
    u32 capacity; /* of the caller's address buffer; ~0 if unknown */
    u8 when;      /* enum capture_when; 0 after a failure */
    bool faulted;
    bool foreign; /* another thread does the work, from a copy of the memory */
    u8 capture;
    u64 words[8];
    struct blob_draft blob;

    u64 off_cpu, switched_at; /* for counting */
    u64 task;                 /* its kernel address; under ptrace, its new id while an exec changes that */
    bool preempted;
    bool launching; /* it is still the launcher's child, whose only calls of interest are execs */
    bool follow;
    bool by_cgroup;
    bool ordered; /* attach has chosen it, and has yet to start it */
    u32 mark;     /* one more than the index in hook_status.marks that counts it; 0 for none */

    /* Of a process, in its first thread. */
    u32 process_ended;
    u32 has_fatal;
    struct record_signal fatal;
};

/* Attach copies what a blocked call's captures point to here, since only it may wait for another process's pages. */
#define WINDOW_SIZE (2 * FRAGMENT_SIZE)

struct page_copy {
    u64 address;
    u64 length;
    char bytes[WINDOW_SIZE];
};

/* What to do to a process. It is kept with the process's first thread. */
struct order {
    u32 generation;
    u32 add, remove;
    u32 follow;
};

#define CGROUP_DEPTH 32
#define CGROUP_MISSING_LIMIT 8

/* A process's mark is the low bits of the kernel's pid for it. */
#define MARK_COUNT 4096
#define MARK_ANY MARK_COUNT /* for a launched command, until a hook has seen that pid */

/* What changes while the hooks run. */
struct hook_status {
    /* How many threads may be traced, by mark. A zero spares an untraced call the search of its task's storage. */
    u32 marks[MARK_COUNT + 1];

    _Alignas(64) s64 live; /* traced threads */
    u64 lost_threads;
    u64 privileged_execs;
    u32 collector, viewer; /* their pids: a live view that traced itself would never end */
    u32 generation;        /* of the orders in force */
    struct order everyone; /* for every traced thread, if its generation is in force */
    u32 unsettled;         /* threads that the last pass over the tasks started, or must see again */
    u32 points;            /* of all the threads that the last pass met */
    u32 impatient;         /* start a thread even if it will not hold still */

    /* The traced cgroup is ids[depth]. ids[0] exists; each later one is the child of the last, by name, when made. */
    u32 cgroup_points;
    u32 cgroup_depth;
    u64 cgroup_ids[CGROUP_MISSING_LIMIT + 1];
    char cgroup_names[CGROUP_MISSING_LIMIT][256];
};

struct call_total {
    u64 calls, errors;
    u64 wall_time, cpu_time;
};

/* An io_uring, or one request in it, and the thread to charge. `pid` is 0 for one that is not traced. */
struct submitter {
    u64 user_data;
    u32 pid, tid;
    u32 ring;
    u32 opcode;
};
