/* The life of processes, and signals. */
#pragma once

#include "flight/trigger.bpf.h"
#include "trace/record.h"

#define SI_USER 0
#define SI_KERNEL 0x80

/* SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV. */
#define FAULT_SIGNALS (1 << 4 | 1 << 5 | 1 << 7 | 1 << 8 | 1 << 11)

TYPED_HOOK(sched_process_fork)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];

    EMIT(fork, child, child->pid,
         (child->pid != child->tgid ? FORK_THREAD : 0) | (child->files == parent->files ? FORK_SHARES_FILES : 0) |
             (child->fs == parent->fs ? FORK_SHARES_DIRECTORY : 0));
    return 0;
}

HOOK(sched_process_exec)
{
    struct linux_binprm *program = (void *)arguments[2];

    EMIT_TEXT(exec, NO_TASK, 4 * FLIGHT_TEXT_SIZE, BPF_CORE_READ(program, filename), arguments[1]);
    return 0;
}

/* A signal is known to be fatal only here: one that dumps no core is delivered as SIGKILL. */
HOOK(sched_process_exit)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct signal_struct *group = task->signal;
    bool last = group->live.counter == 0;
    u32 status = last && group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : task->exit_code;

    EMIT(exit, NO_TASK, status, last);
    if (last && status & 0x7f && task_is_chosen(task))
        trigger(CONDITION_SIGNAL, bpf_get_current_task(), status & 0x7f);
    return 0;
}

TYPED_HOOK(task_rename)
{
    struct task_struct *task = (void *)arguments[0];

    EMIT_TEXT(rename, task, COMM_SIZE, (void *)arguments[1], task->pid);
    return 0;
}

/* The kernel passes 0 or 1 for a siginfo that it has not made yet. */
static INLINE s32 signal_code(struct kernel_siginfo *info)
{
    s32 code = 0;

    if (bpf_core_read(&code, sizeof(code), &info->si_code) == 0)
        return code;
    return info ? SI_KERNEL : SI_USER;
}

TYPED_HOOK(signal_generate)
{
    struct kernel_siginfo *info = (void *)kernel_address((void *)arguments[1]);
    struct task_struct *task = (void *)arguments[2];
    u32 signal = arguments[0];
    s32 code = signal_code(info);

    if (signal < 32 && FAULT_SIGNALS >> signal & 1 && code > 0)
        EMIT(fault_signal, NO_TASK, signal, code, (u64)BPF_CORE_READ(info, _sifields._sigfault._addr));
    EMIT(signal_send, task, signal, code, task->pid, arguments[4]);
    return 0;
}

HOOK(signal_deliver)
{
    struct k_sigaction *action = (void *)arguments[2];
    u64 handler = (u64)BPF_CORE_READ(action, sa.sa_handler);

    EMIT(signal_deliver, NO_TASK, arguments[0], signal_code((void *)arguments[1]), MINIMUM(handler, SIGNAL_CAUGHT));
    return 0;
}
