/*
 * io_uring. A completion can be posted by any task or interrupt, so each submission leaves a note of whom to charge.
 * The tracepoints' names and arguments differ between kernels; the loader attaches the programs that fit.
 */
#pragma once

#include "record/hooks/thread.bpf.h"

#define SUBMISSION_FLAGS 0x6f /* not IOSQE_ASYNC, which the kernel also sets by itself */
#define COMPLETION_MORE 0x2

/* The opcodes for which the kernel keeps the descriptor. For the others the field holds something stale. */
#define BIT(number) (1ULL << (number))
#define OPCODES_WITH_FILE                                                                                        \
    (0x7eULL | BIT(8) | BIT(9) | BIT(10) | BIT(13) | BIT(16) | BIT(17) | BIT(22) | BIT(23) | BIT(24) | BIT(26) | \
     BIT(27) | BIT(30) | BIT(33) | BIT(34) | BIT(40) | BIT(41) | BIT(43) | 0xfULL << 46 | 0xffULL << 54)

struct io_cqe {
    u64 user_data;
    int fd;
} KERNEL_TYPE;

struct io_kiocb {
    u8 opcode;
    unsigned int flags;
    struct io_cqe cqe;
    struct io_ring_ctx *ctx;
} KERNEL_TYPE;

/* By the kernel's address of a ring or of a request. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, u64);
    __type(value, struct submitter);
} submitters SEC(".maps");

u32 rings_seen;

SUBPROGRAM int uring_emit(const struct submitter *who, u32 code, u32 flags, s32 value)
{
    struct ring_writer writer;
    struct record header;

    if (!who || !aside_open(&writer, &header, who->pid, who->tid))
        return 0;
    struct record_ring *record = emit_start_aside(&writer, &header, RECORD_RING, sizeof(*record), code);
    if (record) {
        record->user_data = who->user_data;
        record->ring = who->ring;
        record->flags = flags;
        record->value = value;
        record->opcode = who->opcode;
        record->unused = 0;
        ring_commit(&writer, sizeof(*record));
    }
    ring_end(&writer);
    return 0;
}

/* `has_fd` is false for a request that the kernel refused, perhaps before it looked at the descriptor. */
static INLINE int uring_submit(u64 address, bool has_fd)
{
    if (!bpf_core_type_exists(struct io_kiocb))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    /* The kernel's own polling thread submits for its process. */
    struct traced *thread = thread_of(task->flags & PF_IO_WORKER ? task->group_leader : task);
    struct io_kiocb *request = (struct io_kiocb *)address;
    u64 ring = (u64)BPF_CORE_READ(request, ctx);
    struct submitter *known = bpf_map_lookup_elem(&submitters, &ring), who = {0};
    bool traced = thread && thread->points & POINT_RINGS;
    u8 flags = 0;

    if (!traced && !known)
        return 0;
    who.ring = known ? known->ring : __sync_fetch_and_add(&rings_seen, 1) + 1;
    who.user_data = BPF_CORE_READ(request, cqe.user_data);
    who.opcode = BPF_CORE_READ(request, opcode);
    if (traced) {
        who.pid = thread->header.pid;
        who.tid = thread->header.tid;
        if (!known || known->tid != who.tid)
            bpf_map_update_elem(&submitters, &ring, &who, BPF_ANY);
        has_fd = has_fd && who.opcode < 64 && OPCODES_WITH_FILE >> who.opcode & 1;
        bpf_core_read(&flags, sizeof(flags), &request->flags);
        uring_emit(&who, RING_SUBMIT, flags & SUBMISSION_FLAGS, has_fd ? BPF_CORE_READ(request, cqe.fd) : -1);
    }
    bpf_map_update_elem(&submitters, &address, &who, BPF_ANY);
    return 0;
}

/* A completion whose request is unknown, such as a later one of a multishot, goes to the ring's last submitter. */
SUBPROGRAM int uring_complete(u64 ring, u64 request, u64 user_data, s32 result, u32 flags)
{
    struct submitter *last = bpf_map_lookup_elem(&submitters, &ring);

    if (!last)
        return 0;
    struct submitter who = {user_data, last->pid, last->tid, last->ring, RING_OPCODE_UNKNOWN};
    struct submitter *own = bpf_map_lookup_elem(&submitters, &request);
    if (own && own->ring == who.ring && own->user_data == user_data) {
        who = *own;
        if (!(flags & COMPLETION_MORE))
            bpf_map_delete_elem(&submitters, &request);
    }
    return who.pid ? uring_emit(&who, RING_COMPLETE, flags, result) : 0;
}

SEC("raw_tp")
int on_uring_submit(const u64 *args)
{
    return uring_submit(args[0], true);
}

SEC("raw_tp")
int on_uring_refuse(const u64 *args)
{
    return uring_submit(args[1], false);
}

/* A new ring may have the address of an old one. */
SEC("raw_tp")
int on_uring_create(const u64 *args)
{
    u64 ring = args[1];

    bpf_map_delete_elem(&submitters, &ring);
    return 0;
}

SEC("raw_tp")
int on_uring_fields(const u64 *args)
{
    uring_complete(args[0], args[1], args[2], (s32)args[3], (u32)args[4]);
    return 0;
}

SEC("raw_tp")
int on_uring_entry(const u64 *args)
{
    struct {
        u64 user_data;
        s32 result;
        u32 flags;
    } entry = {0};

    bpf_probe_read_kernel(&entry, sizeof(entry), (void *)args[2]);
    uring_complete(args[0], args[1], entry.user_data, entry.result, entry.flags);
    return 0;
}
