/*
 * Signals. Most are recorded as the thread takes them. The kernel settles two kinds when they are sent: one that is
 * ignored is dropped there, and one that simply kills is turned into a SIGKILL for every thread. Only then, too, is
 * the sender at hand.
 */
#pragma once

#include "record/hooks/thread.bpf.h"

#define SIGNAL_REALTIME 32

enum {
    GENERATE_QUEUED = 0,
    GENERATE_IGNORED = 1,
    GENERATE_LOST_INFO = 4
};
enum {
    INFO_NONE = 0,
    INFO_KERNEL = 1
}; /* in place of a pointer */
enum {
    CODE_USER = 0,
    CODE_QUEUE = -1,
    CODE_TKILL = -6,
    CODE_KERNEL = 0x80
};

struct signal_info {
    s32 number, error, code, padding;
    u32 pid, uid;
};

struct sender_key {
    u32 target; /* the kernel's own id */
    u32 signal;
    u32 pid; /* as the target sees it */
};

struct sender {
    u32 pid;
    char comm[COMM_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, struct sender_key);
    __type(value, struct sender);
} senders SEC(".maps");

static INLINE struct signal_info *signal_info_of(struct record_signal *signal)
{
    return (struct signal_info *)signal->info;
}

static INLINE bool signal_has_sender(struct record_signal *signal)
{
    s32 code = signal_info_of(signal)->code;

    return code == CODE_USER || code == CODE_QUEUE || code == CODE_TKILL ||
           (signal->record.code == ABI_SIGCHLD && code > 0 && code < CODE_KERNEL);
}

static INLINE void signal_set_handler(struct record_signal *signal, u64 handler)
{
    signal->handler = handler;
    signal->action = handler > SIGNAL_IGNORED ? SIGNAL_CAUGHT : handler;
}

static INLINE void signal_fill(struct ring_writer *writer, struct record_signal *record,
                               const struct record_signal *signal)
{
    if (!record)
        return;
    bpf_probe_read_kernel(&record->handler, sizeof(*record) - sizeof(record->record), &signal->handler);
    ring_commit(writer, sizeof(*record));
}

SUBPROGRAM int signal_emit(struct traced *thread, const struct record_signal *signal)
{
    struct ring_writer writer;

    if (!thread || !signal || !(thread->points & POINT_SIGNALS) ||
        !thread_open_named(&writer, thread, thread_now(thread)))
        return 0;
    signal_fill(&writer, emit_start(&writer, thread, RECORD_SIGNAL, sizeof(*signal), signal->record.code), signal);
    ring_end(&writer);
    return 0;
}

/* Records the signal that is killing the running thread's process, unless another of its threads has. */
static INLINE void signal_emit_fatal(struct traced *thread, struct task_struct *task)
{
    struct traced *holder = thread->has_fatal ? thread : thread_of(task->group_leader);

    if (holder && holder->has_fatal && __sync_lock_test_and_set(&holder->has_fatal, 0))
        signal_emit(thread, &holder->fatal);
}

/* Describes a signal that the running task, or an interrupt on top of it, is sending. */
SUBPROGRAM int signal_describe(struct record_signal *signal, u64 info, u64 target)
{
    struct task_struct *current = (struct task_struct *)bpf_get_current_task(), *task = (struct task_struct *)target;

    if (!signal)
        return 0;
    struct signal_info *fields = signal_info_of(signal);
    struct pid_namespace *namespace = kernel_own_upid(task).ns;
    u32 seen_as = kernel_tid_in(BPF_CORE_READ(current, group_leader), BPF_CORE_READ(namespace, ns.inum));

    if (info > INFO_KERNEL)
        bpf_probe_read_kernel(signal->info, SIGINFO_KEPT, (void *)info);
    else if (info == INFO_KERNEL)
        *fields = (struct signal_info){.number = (s32)signal->record.code, .code = CODE_KERNEL};
    else
        *fields = (struct signal_info){
            .number = (s32)signal->record.code, .pid = seen_as, .uid = (u32)bpf_get_current_uid_gid()};
    signal->mask = BPF_CORE_READ(task, blocked.sig[0]);
    /* The pid is the sender's own claim in some cases, and is sometimes passed on by another: trust only a match. */
    if (signal_has_sender(signal) && (fields->pid == seen_as || fields->code == CODE_USER)) {
        signal->sender = task_pid(current);
        BPF_CORE_READ_STR_INTO(&signal->sender_comm, current, group_leader, comm);
    }
    return 0;
}

static INLINE void signal_keep_sender(struct record_signal *signal, u32 target)
{
    struct sender_key key = {target, signal->record.code, signal_info_of(signal)->pid};
    struct sender sender = {.pid = signal->sender};

    __builtin_memcpy(sender.comm, signal->sender_comm, COMM_SIZE);
    /* Senders outside the target's namespace all look alike, so of several queued signals none can be told. */
    if (signal_has_sender(signal) && (key.pid || key.signal < SIGNAL_REALTIME))
        bpf_map_update_elem(&senders, &key, &sender, BPF_ANY);
}

SEC("tp_btf/signal_generate")
int on_generate(u64 *context)
{
    struct task_struct *task = (struct task_struct *)context[2];
    struct traced *thread = thread_of(task);
    u32 number = (u32)context[0], outcome = (u32)context[4];
    struct ring_writer writer;
    struct record header;

    if (!thread || !(thread->points & POINT_SIGNALS) || thread->phase == PHASE_WAITING)
        return 0;
    struct record_signal signal = {.record.code = number};
    bool dying = task->signal->flags & SIGNAL_GROUP_EXIT;
    u64 handler = 0;

    signal_describe(&signal, kernel_address((void *)context[1]), kernel_address(task));
    if (outcome == GENERATE_IGNORED && !dying) {
        bpf_probe_read_kernel(&handler, sizeof(handler),
                              (char *)kernel_address(task->sighand) +
                                  bpf_core_field_offset(struct sighand_struct, action) +
                                  (u64)(number - 1) * bpf_core_type_size(struct k_sigaction) +
                                  bpf_core_field_offset(struct k_sigaction, sa.sa_handler));
        signal_set_handler(&signal, handler);
        if (aside_open(&writer, &header, thread->header.pid, thread->header.tid)) {
            signal_fill(&writer, emit_start_aside(&writer, &header, RECORD_SIGNAL, sizeof(signal), number), &signal);
            ring_end(&writer);
        }
    } else if (outcome != GENERATE_QUEUED && outcome != GENERATE_LOST_INFO) {
        return 0;
    } else if (dying && (u32)task->signal->group_exit_code == number) {
        struct traced *holder = thread_of(task->group_leader) ?: thread;

        holder->fatal = signal;
        holder->has_fatal = 1;
    } else {
        signal_keep_sender(&signal, task->tgid);
    }
    return 0;
}

SEC("tp_btf/signal_deliver")
int on_deliver(u64 *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced *thread = thread_traced(task);

    if (!thread || thread->phase == PHASE_WAITING || !thread_check(thread, task))
        return 0;
    struct record_signal signal = {.record.code = (u32)context[0], .mask = task->blocked.sig[0]};
    struct k_sigaction *action = (struct k_sigaction *)context[2];
    u64 info = kernel_address((void *)context[1]);

    /* Without details it is how the kernel ends the threads of a process that was killed, exits or execs. */
    if (info <= INFO_KERNEL) {
        signal_emit_fatal(thread, task);
        return 0;
    }
    bpf_probe_read_kernel(signal.info, SIGINFO_KEPT, (void *)info);
    signal_set_handler(&signal, (u64)BPF_CORE_READ(action, sa.sa_handler));

    struct sender_key key = {task->tgid, signal.record.code, signal_info_of(&signal)->pid};
    struct sender *sender = signal_has_sender(&signal) ? bpf_map_lookup_elem(&senders, &key) : NULL;
    if (sender) {
        signal.sender = sender->pid;
        __builtin_memcpy(signal.sender_comm, sender->comm, COMM_SIZE);
    }
    signal_emit(thread, &signal);
    return 0;
}
