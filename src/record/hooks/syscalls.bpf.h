/* The two hooks that every system call on the machine passes. What an untraced task pays is their first lines. */
#pragma once

#include "record/hooks/thread.bpf.h"

#include "record/hooks/call.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct call_total);
} totals SEC(".maps");

/* Starts tracing the running thread if it is in the traced cgroup. */
SUBPROGRAM int cgroup_adopt(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u64 address = bpf_get_current_task();

    if (!status.cgroup_points || !task_in_cgroup(task))
        return false;
    u32 pid = task_pid((struct task_struct *)address);
    if (!pid || pid == status.collector || pid == status.viewer)
        return false;
    struct traced *thread = thread_obtain(task);
    if (!thread) {
        __sync_fetch_and_add(&status.lost_threads, 1);
        return false;
    }
    thread_identify(thread, address);
    thread->points = status.cgroup_points;
    thread->follow = thread->by_cgroup = true;
    thread->ordered = false;
    thread->phase = PHASE_NONE;
    thread_start(thread);
    return true;
}

static INLINE void call_load(struct traced *thread, struct task_struct *task, struct pt_regs *registers, u32 number)
{
    thread->header.code = number;
    thread->header.abi = arch_abi(&task->thread_info, number);
    arch_arguments(registers, thread->header.abi, thread->args);
}

/* The last call's exit was not seen, so nothing may be paired with its CALL. */
SUBPROGRAM int call_abandon(struct traced *thread)
{
    if (!thread || (thread->phase != PHASE_OPEN && thread->phase != PHASE_FOUND))
        return 0;
    thread->header.sequence++;
    if (thread->phase == PHASE_OPEN)
        ring_count_missed(bpf_get_smp_processor_id());
    return 0;
}

SEC("tp_btf/sys_enter")
int on_enter(u64 *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced *thread = thread_marked(task);
    struct ring_writer writer;

    if (!thread && (!settings.by_cgroup || !cgroup_adopt() || !(thread = thread_traced(task))))
        return 0;
    u32 number = (u32)context[1];
    const struct plan_entry *entry = plan_at(plan_index(arch_abi(&task->thread_info, number), number));
    if (UNLIKELY(thread->phase != PHASE_NONE)) {
        if (thread->phase == PHASE_WAITING && !(entry->plan.flags & PLAN_EXEC))
            return 0;
        call_abandon(thread);
    }
    thread->phase = PHASE_HIDDEN;
    if (entry->mode == MODE_SKIPPED || !thread_check(thread, task))
        return 0;
    call_load(thread, task, (struct pt_regs *)context[0], number);
    entry = call_choose_plan(thread);
    if (entry->mode == MODE_SKIPPED && !call_is_utrace(thread, entry))
        return 0;
    if (settings.counting) {
        thread->phase = PHASE_HELD;
        thread->header.time = bpf_ktime_get_boot_ns();
        thread->off_cpu = 0;
    } else if (thread_open_named(&writer, thread, thread_now(thread))) {
        call_enter(&writer, thread, entry);
        ring_end(&writer);
    } else {
        thread->phase = PHASE_OPEN;
    }
    return 0;
}

static INLINE void call_count(struct traced *thread, u64 now)
{
    u32 index = plan_index(thread->header.abi, thread->header.code);
    struct call_total *total = bpf_map_lookup_elem(&totals, &index);
    u64 duration = now > thread->header.time ? now - thread->header.time : 0;

    if (!total || !call_passes(thread->result, duration))
        return;
    total->calls++;
    total->errors += abi_is_error(thread->result);
    total->wall_time += duration;
    total->cpu_time += duration - MINIMUM(duration, thread->off_cpu);
}

/* Whether this exit belongs to the call that the thread's state holds. An exec may change the ABI and the number. */
static INLINE bool call_matches(struct traced *thread, struct task_struct *task, struct pt_regs *registers)
{
    u32 number = arch_call_number(registers);

    if (number != thread->header.code)
        return number == ~0U || plan_at(thread->plan)->plan.flags & PLAN_EXEC;
    if (LIKELY(thread->phase != PHASE_FOUND) || plan_at(thread->plan)->plan.flags & PLAN_PACKED_ARGS)
        return true;
    u64 args[6];
    arch_arguments(registers, thread->header.abi, args);
    return args[0] == thread->args[0] && args[1] == thread->args[1] && args[2] == thread->args[2];
}

/*
 * Handles an exit whose entry was not seen: seccomp refused the call, or it began before tracing did. Returns the flags
 * of the CALL to write, or 0 for none.
 */
static INLINE u32 call_rebuild(struct traced *thread, struct task_struct *task, struct pt_regs *registers, s64 result)
{
    u32 number = arch_call_number(registers), state = thread->phase;

    call_abandon(thread);
    thread->phase = PHASE_NONE;
    if (number == ~0U || (state == PHASE_NEWBORN && result == 0 && number == thread->header.code))
        return 0;
    call_load(thread, task, registers, number);
    const struct plan_entry *entry = call_choose_plan(thread);
    if (entry->mode == MODE_SKIPPED || call_is_utrace(thread, entry) || !thread_check(thread, task))
        return 0;
    thread->phase = call_is_held(entry) || settings.counting ? PHASE_HELD : PHASE_OPEN;
    thread->header.time = thread_now(thread);
    return state == PHASE_UNKNOWN || state == PHASE_FOUND ? RECORD_IN_PROGRESS : RECORD_REBUILT;
}

/* A call that seccomp traps or kills for is rolled back and never returns: the register holds no result. */
static INLINE bool call_was_trapped(struct task_struct *task, struct pt_regs *registers, s64 result)
{
    return (u64)result == arch_rolled_back_result(registers) && task->pending.signal.sig[0] >> (ABI_SIGSYS - 1) & 1;
}

SEC("tp_btf/sys_exit")
int on_exit(u64 *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced *thread = thread_marked(task);
    struct pt_regs *registers = (struct pt_regs *)context[0];
    struct ring_writer writer;
    u32 flags = 0;

    if (!thread || thread->phase == PHASE_WAITING || (settings.by_cgroup && !thread_check(thread, task)))
        return 0;
    if (thread->phase == PHASE_HIDDEN) {
        thread->phase = PHASE_NONE;
        return 0;
    }
    bool entered = thread->phase == PHASE_OPEN || thread->phase == PHASE_HELD || thread->phase == PHASE_FOUND;
    if (UNLIKELY(!entered || !call_matches(thread, task, registers)) &&
        !(flags = call_rebuild(thread, task, registers, (s64)context[1])))
        return 0;

    u64 now = thread_now(thread);
    bool held = (settings.failed_only || settings.slower_than) && thread->phase == PHASE_HELD;
    thread->result = call_result(thread, (s64)context[1]);
    if (settings.counting) {
        call_count(thread, now);
    } else if ((!held || call_passes(thread->result, now - thread->header.time)) &&
               thread_open_named(&writer, thread, held ? thread->header.time : now)) {
        if (UNLIKELY(flags || held))
            call_emit_late(thread, flags);
        thread->header.time = now;
        if (LIKELY(flags != RECORD_REBUILT) || !call_was_trapped(task, registers, (s64)context[1]))
            call_exit(&writer, thread);
        else
            capture_each(thread, thread->packed_pending ? 0 : thread->pending, AT_ENTRY);
        ring_end(&writer);
    }
    thread->phase = thread->launching ? PHASE_WAITING : PHASE_NONE;
    return 0;
}
