/*
 * The records, as they lie in the rings and as the reader returns them. docs/format.md specifies them.
 * Kinds and flags are never renumbered, and fields are only appended. A record that ends in text or data states where
 * that starts, so fields can be added before it. BPF programs include this too.
 */
#pragma once

#include "base/types.h"

enum record_kind {
    RECORD_INFO = 1,    /* record_text: "key=value" strings, each with its NUL, that describe the recording */
    RECORD_TASK = 2,    /* record_task */
    RECORD_CALL = 3,    /* record_call */
    RECORD_RETURN = 4,  /* record_return */
    RECORD_BLOB = 5,    /* record_blob */
    RECORD_SIGNAL = 6,  /* record_signal */
    RECORD_FORK = 7,    /* record_fork */
    RECORD_EXEC = 8,    /* record_text: the file's name; `number` is the thread's id before; `code` enum exec_code */
    RECORD_EXIT = 9,    /* record_exit */
    RECORD_LOST = 10,   /* record_lost */
    RECORD_SWITCH = 11, /* a bare record; `code` is enum switch_code */
    RECORD_FAULT = 12,  /* record_fault */
    RECORD_USER =
        13, /* record_text: the label, then the data; `code` is enum user_state, `number` the label's length */
    RECORD_RING = 14,  /* record_ring */
    RECORD_FACT = 15,  /* record_text; `code` is enum fact */
    RECORD_EVENT = 16, /* record_event; `code` is enum event_id */
    RECORD_TOTAL = 17, /* record_total */
    RECORD_TICK = 18,  /* a bare record: the trace is complete up to its time */
};

enum record_flag {
    RECORD_LATE = 1,        /* it reached the collector after newer records were written */
    RECORD_UNSEQUENCED = 2, /* made outside its thread, so `sequence` means nothing */
    RECORD_REPEATED = 4,    /* state that is said again so that a chunk or checkpoint stands alone: not an event */
    RECORD_IN_PROGRESS = 8, /* CALL: it began before tracing did, and `time` is when it was found */
    RECORD_REBUILT = 16,    /* CALL: its entry was not seen (seccomp refused it), and `time` is its return's */
};

struct record {
    u16 size; /* in bytes, with this header and without padding */
    u8 kind;
    u8 flags;
    u16 cpu;
    u16 abi; /* enum abi_id, in the records of a call; else 0 */
    u32 pid; /* in the tracer's namespace; 0 for a record about no process */
    u32 tid;
    u64 time;     /* nanoseconds on the boot clock */
    u32 sequence; /* one more than the thread's last, lost ones included: a jump is a gap. It survives exec */
    u32 code;     /* the call's number in CALL, RETURN and BLOB; else as the kind says */
};

#define RECORD_SIZE_LIMIT 65535
#define RECORD_NO_CPU 0xffff
#define COMM_SIZE 16

/* Who a thread is. It comes before the thread's first record in each chunk, and when any of it changes. Unsequenced. */
struct record_task {
    struct record record;
    u64 start_time; /* of the process: with the pid, its identity */
    u64 cgroup;     /* the id of its version 2 cgroup, which FACT_CGROUP names; 0 if unknown */
    u32 parent;
    u32 inner_pid; /* in the process's own pid namespace */
    u32 inner_tid;
    u32 uid;
    char comm[COMM_SIZE]; /* padded with NULs */
};

/* `size` tells how many arguments were kept. Those of a 32-bit ABI are zero-extended. */
struct record_call {
    struct record record;
    u64 args[6];
};

/* It has its call's number and ABI, whatever the kernel reports after rt_sigreturn or exec. A new child has none. */
struct record_return {
    struct record record;
    s64 result; /* a 32-bit ABI's is zero-extended, but its errors are negative */
};

enum blob_state {
    BLOB_AT_EXIT = 1,     /* what the call left there; without this, what it was given, even if copied at its exit */
    BLOB_MORE = 2,        /* the thread's next record continues it */
    BLOB_FAULT = 4,       /* the rest could not be read */
    BLOB_SHED = 8,        /* the rest was left out to keep room for calls */
    BLOB_CUT = 16,        /* a string or vector went on past the limit, so its full length is unknown */
    BLOB_FROM_IMAGE = 32, /* copied from the new image after exec, so a script's interpreter is in it */
    BLOB_OFFERED = 64,    /* data handed to a write, copied at entry whether or not it then moved */
};

/*
 * Memory that an argument points to. Blobs lie between their CALL and RETURN. A long one comes in fragments, which
 * repeat all fields but `offset` and `state`; the last has no BLOB_MORE, may be empty, and has the final `state`.
 */
struct record_blob {
    struct record record;
    u16 type; /* enum blob_type */
    u8 arg;
    u8 state;
    u16 start;  /* where the bytes start in the record; they run to its end */
    u16 index;  /* which message of sendmmsg or recvmmsg */
    u32 offset; /* of this fragment in the blob */
    s32 fd;     /* of I/O data */
    u64 full;   /* the whole length, however much was kept; for strings and vectors, the length read so far */
};

enum signal_action {
    SIGNAL_DEFAULT = 0,
    SIGNAL_IGNORED = 1, /* by SIG_IGN; a signal whose default is to be ignored has SIGNAL_DEFAULT */
    SIGNAL_CAUGHT = 2,
};

#define SIGINFO_KEPT 48

/* `code` is the signal's number. */
struct record_signal {
    struct record record;
    u64 handler;
    u64 mask;              /* the signals that the thread had blocked */
    u8 info[SIGINFO_KEPT]; /* the start of a 64-bit siginfo_t, whatever the process's ABI */
    u32 action;
    u32 sender;                  /* the process that sent it, in the tracer's namespace; 0 if none or unknown */
    char sender_comm[COMM_SIZE]; /* empty if unknown */
};

enum fork_code {
    FORK_THREAD = 1,
    FORK_FOLLOWED = 2,
    FORK_SHARES_FILES = 4,
    FORK_SHARES_DIRECTORY = 8,
};

/* The parent's record. `code` holds enum fork_code. */
struct record_fork {
    struct record record;
    u32 child_pid;
    u32 child_tid;
    u64 child_start_time;
};

enum exec_code {
    EXEC_PRIVILEGED = 1, /* the program runs with other ids or capabilities, as AT_SECURE tells it */
    EXEC_STACK_RUNS = 2, /* its stack is executable */
};

enum exit_code {
    EXIT_PROCESS = 1,  /* the last thread, so `status` is the process's */
    EXIT_DETACHED = 2, /* it lives on, but is traced no more */
};

/* A thread's last record. `code` holds enum exit_code. It is recorded with any points, as it ends the thread's state.
 */
struct record_exit {
    struct record record;
    u32 status; /* as wait(2) gives it */
    u32 unused;
};

enum lost_cause {
    LOST_RING_FULL = 0, /* the threads' sequence numbers show whose they were */
    LOST_SKIPPED = 1,   /* the kernel skipped a hook, perhaps for an untraced process; no sequence number shows it */
    LOST_THREADS = 2,   /* `count` threads could not be followed, for want of kernel memory */
};

/* `code` is enum lost_cause. */
struct record_lost {
    struct record record;
    u64 count;
};

/* The calls of one number that the kernel counted and did not record. `code` is all ones for those that no table has.
 */
struct record_total {
    struct record record;
    u64 calls, errors;
    u64 wall_time, cpu_time;
};

enum switch_code {
    SWITCH_RESUME = 1,    /* else it stops */
    SWITCH_PREEMPTED = 2, /* it could have run on (BSD's "user"); else it waits in the kernel */
};

enum fault_code {
    FAULT_ACCESS_KNOWN = 1, /* the next three bits are valid */
    FAULT_WRITE = 2,
    FAULT_EXECUTE = 4,
    FAULT_PROTECTION = 8, /* the page was present */
    FAULT_IN_KERNEL = 16,
};

/* `code` holds enum fault_code. */
struct record_fault {
    struct record record;
    u64 address;
    u64 instruction;
};

enum user_state {
    USER_FAULT = 1
};

enum ring_code {
    RING_SUBMIT = 0,
    RING_COMPLETE = 1
};

#define RING_OPCODE_UNKNOWN 0xffff

/* An io_uring operation, charged to the thread that submitted it. `code` is enum ring_code. */
struct record_ring {
    struct record record;
    u64 user_data;
    u32 ring;  /* tells a process's rings apart; it is not a descriptor */
    u32 flags; /* the submission's IOSQE bits, or the completion's IORING_CQE_F bits */
    s32 value; /* the submission's descriptor (-1 for none), or the completion's result */
    u16 opcode;
    u16 unused;
};

/* What was already so when tracing began, or what records refer to by number. Unsequenced. */
enum fact {
    FACT_COMMAND_LINE = 1, /* strings, each with its NUL; `number` is their whole length, if they were cut */
    FACT_DIRECTORY = 2,
    FACT_DESCRIPTOR = 3,   /* `number` is the descriptor, with its open flags (O_CLOEXEC too) in the high half */
    FACT_CGROUP = 4,       /* the path of the cgroup whose id is `number`; about no process */
    FACT_THREAD_STATE = 5, /* as in proc(5): "S (sleeping)" */
    FACT_KERNEL_STACK = 6, /* "function+0xoffset" strings, innermost first, each with its NUL */
    FACT_PROGRAM = 7,      /* the path of the executable */
    FACT_SOCKET = 8,       /* the ends of the socket whose inode is `number`: "TCP:[127.0.0.1:80->127.0.0.1:4000]" */
    FACT_NOTICE = 9,       /* a sentence from the recorder, such as why it stopped; about no process */
};

struct record_text {
    struct record record;
    u64 number;
    u16 start; /* where the bytes start in the record; they run to its end */
    u16 unused[3];
};

/* An event of the flight recorder, which trace/event.h reads. Unsequenced. */
struct record_event {
    struct record record;
    u16 start; /* where the fields' texts start, each with its NUL; empty ones at the end are left out */
    u16 unused[3];
    u64 numbers[]; /* one for each field, up to `start` */
};
