/* The recorder's maps and variables, and what emit.h asks of its includer, in the kernel. */
#pragma once

#include "kernel/ring_writer.h"
#include "record/shared.h"

#define NATIVE_ABI ARCH_NATIVE_ABI
#define COMPAT_ABI ARCH_COMPAT_ABI
#define repeat(count, step, context) bpf_loop(count, step, context, 0)

const volatile struct hook_settings settings;
struct hook_status status;
struct plan_entry plans[PLAN_COUNT];
struct window windows[PLAN_CAPTURES];

/* The kernel frees a task's storage with the task, so a reused pid inherits nothing. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

static INLINE struct thread *thread_of(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

static INLINE struct thread *thread_traced(struct task_struct *task)
{
    struct thread *thread = thread_of(task);

    return thread && thread->traced ? thread : NULL;
}

static INLINE struct thread *thread_obtain(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* The copy of `length` bytes at `address` for the current capture, or NULL. */
static INLINE const char *window_find(const struct thread *thread, u64 address, u64 length)
{
    u64 index = thread->capture;

    if (!BOUND(index, PLAN_CAPTURES - 1))
        return NULL;
    u64 offset = address - windows[index].address;
    return BOUND(offset, WINDOW_SIZE - 1) && offset + length <= windows[index].length ? windows[index].bytes + offset
                                                                                      : NULL;
}

static INLINE long own_memory_read(const struct thread *thread, void *to, u64 length, u64 address)
{
    return bpf_probe_read_user(to, length, (void *)address);
}

static INLINE long memory_read(const struct thread *thread, void *to, u64 length, u64 address)
{
    if (!settings.attaching || LIKELY(!thread->foreign))
        return own_memory_read(thread, to, length, address);
    const char *copy = window_find(thread, address, length);
    return copy ? bpf_probe_read_kernel(to, length, copy) : -1;
}

static INLINE long memory_read_string(const struct thread *thread, void *to, u64 size, u64 address)
{
    if (!settings.attaching || LIKELY(!thread->foreign))
        return bpf_probe_read_user_str(to, size, (void *)address);
    const char *copy = window_find(thread, address, 1);
    long length = copy ? bpf_probe_read_kernel_str(to, size, copy) : -1;
    return length > 0 && window_find(thread, address, length) ? length : -1;
}

#define SOCKET_STREAM 1
#define PROTOCOL_TCP 6
#define PROTOCOL_MPTCP 262

SUBPROGRAM int socket_discards(struct thread *thread, u32 fd)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (fd >= BPF_CORE_READ(table, max_fds))
        return false;
    bpf_probe_read_kernel(&file, sizeof(u64), BPF_CORE_READ(table, fd) + fd);
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);
    u16 protocol = BPF_CORE_READ(sock, sk_protocol);
    return BPF_CORE_READ(sock, sk_type) == SOCKET_STREAM && (protocol == PROTOCOL_TCP || protocol == PROTOCOL_MPTCP);
}
