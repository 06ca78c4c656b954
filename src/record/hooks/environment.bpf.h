/* The recorder's maps and variables, and what emit.h asks of its includer, in the kernel. */
#pragma once

#include "abi/values.h"
#include "kernel/ring_writer.h"
#include "record/shared.h"

#define NATIVE_ABI ARCH_NATIVE_ABI
#define COMPAT_ABI ARCH_COMPAT_ABI
#define repeat(count, step, context) bpf_loop(count, step, context, 0)

const volatile struct hook_settings settings;
struct hook_status status;
struct plan_entry plans[PLAN_COUNT];
struct page_copy windows[PLAN_CAPTURES];
u64 found_registers[ARCH_USER_REGISTERS];

/* The kernel frees a task's storage with the task, so a reused pid inherits nothing. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced);
} threads SEC(".maps");

static INLINE struct traced *thread_of(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

static INLINE struct traced *thread_traced(struct task_struct *task)
{
    struct traced *thread = thread_of(task);

    return thread && thread->traced ? thread : NULL;
}

/* The same, for the hooks that the whole machine passes most often. */
static INLINE struct traced *thread_marked(struct task_struct *task)
{
    return status.marks[(u32)task->tgid % MARK_COUNT] || status.marks[MARK_ANY] ? thread_traced(task) : NULL;
}

static INLINE struct traced *thread_obtain(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* The copy of `length` bytes at `address` for the current capture, or NULL. */
static INLINE const char *window_find(const struct traced *thread, u64 address, u64 length)
{
    u64 index = thread->capture;

    if (!BOUND(index, PLAN_CAPTURES - 1))
        return NULL;
    u64 offset = UNTAGGED(address) - windows[index].address;
    return BOUND(offset, WINDOW_SIZE - 1) && offset + length <= windows[index].length ? windows[index].bytes + offset
                                                                                      : NULL;
}

static INLINE long own_memory_read(const struct traced *thread, void *to, u64 length, u64 address)
{
    return bpf_probe_read_user(to, length, (void *)UNTAGGED(address));
}

static INLINE long memory_read(const struct traced *thread, void *to, u64 length, u64 address)
{
    if (!settings.attaching || LIKELY(!thread->foreign))
        return own_memory_read(thread, to, length, address);
    const char *copy = window_find(thread, address, length);
    return copy ? bpf_probe_read_kernel(to, length, copy) : -1;
}

static INLINE long memory_read_string(const struct traced *thread, void *to, u64 size, u64 address)
{
    if (!settings.attaching || LIKELY(!thread->foreign))
        return bpf_probe_read_user_str(to, size, (void *)UNTAGGED(address)) ?: 1; /* before Linux 6.13, "" gives 0 */
    const char *copy = window_find(thread, address, 1);
    long length = copy ? bpf_probe_read_kernel_str(to, size, copy) : -1;
    return length > 0 && window_find(thread, address, length) ? length : -1;
}

static INLINE u64 registers_read(const struct traced *thread, u64 words[STACK_REGISTER_WORDS])
{
    if (settings.attaching && thread->foreign)
        bpf_probe_read_kernel(words, sizeof(found_registers), found_registers);
    else
        bpf_probe_read_kernel(words, sizeof(found_registers), (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    return words[ARCH_STACK_REGISTER];
}

#define SOCKET_STREAM 1
#define PROTOCOL_TCP 6
#define PROTOCOL_MPTCP 262

static INLINE struct file *file_at(u32 fd)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(u64), BPF_CORE_READ(table, fd) + fd);
    return file;
}

SUBPROGRAM int socket_discards(struct traced *thread, u32 fd)
{
    struct file *file = file_at(fd);
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);
    u16 protocol = BPF_CORE_READ(sock, sk_protocol);

    return BPF_CORE_READ(sock, sk_type) == SOCKET_STREAM && (protocol == PROTOCOL_TCP || protocol == PROTOCOL_MPTCP);
}

static INLINE void descriptor_read(const struct traced *thread, u32 fd, struct blob_descriptor *to)
{
    struct file *file = file_at(fd);
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);

    to->inode = BPF_CORE_READ(inode, i_ino);
    if ((BPF_CORE_READ(inode, i_mode) & ABI_S_IFMT) != ABI_S_IFSOCK)
        return;
    u16 family = to->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    to->type = BPF_CORE_READ(sock, sk_type);
    to->protocol = BPF_CORE_READ(sock, sk_protocol);
    if (family == ABI_AF_INET) {
        bpf_core_read(to->local, sizeof(u32), &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(to->peer, sizeof(u32), &sock->__sk_common.skc_daddr);
    } else if (family == ABI_AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(to->local, sizeof(to->local), &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(to->peer, sizeof(to->peer), &sock->__sk_common.skc_v6_daddr);
    } else {
        return;
    }
    to->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
    to->peer_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
}

static INLINE u64 stack_pointer(const struct traced *thread)
{
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

    return thread->foreign ? 0 : BPF_CORE_READ(registers, sp);
}
