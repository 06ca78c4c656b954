/* System calls, and those of System V IPC in particular. */
#pragma once

#include "flight/trigger.bpf.h"

static INLINE u64 call_field(u16 abi, u32 number)
{
    return (u64)abi << EVENT_CALL_ABI_SHIFT | number;
}

static INLINE u8 ipc_positions(u16 abi, u64 number)
{
    return BOUND(number, ABI_CALL_LIMIT - 1) ? constants.ipc_calls[abi][number] : 0;
}

static INLINE u32 ipc_argument(const u64 args[6], u8 position, u32 otherwise)
{
    return position == 1 ? args[0] : position == 2 ? args[1] : position == 3 ? args[2] : otherwise;
}

/* Saving a snapshot must not fire the next trigger. */
static INLINE bool is_daemon(struct task_struct *task)
{
    return (u32)task->tgid == control.daemon || (u32)task->real_parent->tgid == control.daemon;
}

TYPED_HOOK(sys_enter)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u32 number = arguments[1];
    u16 abi = arch_abi(&task->thread_info, number);
    u8 ipc = ipc_positions(abi, number);
    u64 args[6];

    arch_arguments((void *)arguments[0], abi, args);
    EMIT(call, NO_TASK, call_field(abi, number), args[0], args[1], args[2], args[3], args[4], args[5]);
    if (UNLIKELY(ipc))
        EMIT(ipc_begin, NO_TASK, call_field(abi, number), ipc_argument(args, ipc >> 3 & 7, -1),
             ipc_argument(args, ipc & 7, 0));
    if (is_watched(CONDITION_SYSCALL) && number < ABI_CALL_LIMIT && !is_daemon(task) && task_is_chosen(task)) {
        struct watch *watch = watch_obtain(task);

        if (watch)
            timing_begin(&watch->call, DETAIL_OF_CALL(abi, number));
    }
    return 0;
}

TYPED_HOOK(sys_exit)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u32 number = arch_call_number((void *)arguments[0]);
    u16 abi = arch_abi(&task->thread_info, number);
    u8 ipc = ipc_positions(abi, number);
    s64 result = arguments[1];

    if (ABI_IS_WORD32(abi))
        result = (u32)result >= (u32)-4095 ? (s64)(s32)result : (s64)(u32)result;
    if (UNLIKELY(ipc)) {
        u64 args[6];

        arch_arguments((void *)arguments[0], abi, args);
        EMIT(ipc_end, NO_TASK, call_field(abi, number), ipc_argument(args, ipc >> 3 & 7, -1),
             ipc_argument(args, ipc & 7, 0), result);
    }
    EMIT(return, NO_TASK, call_field(abi, number), result);
    if (is_watched(CONDITION_SYSCALL)) {
        struct watch *watch = watch_find(task);

        if (watch)
            timing_end(&watch->call, CONDITION_SYSCALL, task);
    }
    return 0;
}
