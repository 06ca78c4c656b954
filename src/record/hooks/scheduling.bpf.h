/* Context switches and page faults. They are attached only while some thread has their point. */
#pragma once

#include "record/hooks/thread.bpf.h"

SUBPROGRAM int switch_emit(struct traced *thread, u32 code)
{
    struct ring_writer writer;
    struct record header;

    if (!thread || thread->phase == PHASE_WAITING)
        return 0;
    if (settings.counting && code & SWITCH_RESUME && thread->switched_at > thread->header.time)
        thread->off_cpu += bpf_ktime_get_boot_ns() - thread->switched_at;
    else if (settings.counting)
        thread->switched_at = bpf_ktime_get_boot_ns();
    if (!(thread->points & POINT_SWITCHES) || !aside_open(&writer, &header, thread->header.pid, thread->header.tid))
        return 0;
    if (emit_start_aside(&writer, &header, RECORD_SWITCH, sizeof(header), code))
        ring_commit(&writer, sizeof(header));
    ring_end(&writer);
    return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *context)
{
    struct traced *leaving = thread_traced((struct task_struct *)context[1]);
    struct traced *arriving = thread_traced((struct task_struct *)context[2]);

    if (leaving) {
        leaving->preempted = (u8)context[0] || (u32)context[3] == 0;
        switch_emit(leaving, leaving->preempted * SWITCH_PREEMPTED);
    }
    if (arriving)
        switch_emit(arriving, SWITCH_RESUME | arriving->preempted * SWITCH_PREEMPTED);
    return 0;
}

static INLINE int fault_emit(u64 address, u64 instruction, u32 code)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced *thread = thread_traced(task);
    struct ring_writer writer;
    struct record header;

    /* With faults disabled it is a probe, such as the recorder's own, that brings nothing in. */
    if (!thread || !(thread->points & POINT_FAULTS) || thread->phase == PHASE_WAITING || task->pagefault_disabled ||
        (s64)address < 0 || !aside_open(&writer, &header, thread->header.pid, thread->header.tid))
        return 0;
    struct record_fault *record = emit_start_aside(&writer, &header, RECORD_FAULT, sizeof(*record), code);
    if (record) {
        record->address = address;
        record->instruction = code & FAULT_IN_KERNEL ? 0 : instruction;
        ring_commit(&writer, sizeof(*record));
    }
    ring_end(&writer);
    return 0;
}

/* The bits of x86's error code. */
enum {
    X86_PRESENT = 1,
    X86_WRITE = 2,
    X86_USER = 4,
    X86_FETCH = 16
};

/* For page_fault_user and page_fault_kernel, where the kernel has them. */
SEC("raw_tp")
int on_fault(const u64 *args)
{
    u64 bits = args[2];
    u32 code = FAULT_ACCESS_KNOWN | (bits & X86_PRESENT ? FAULT_PROTECTION : 0) | (bits & X86_WRITE ? FAULT_WRITE : 0) |
               (bits & X86_FETCH ? FAULT_EXECUTE : 0) | (bits & X86_USER ? 0 : FAULT_IN_KERNEL);

    return fault_emit(args[0], arch_instruction((struct pt_regs *)args[1]), code);
}

/* For the perf fault event elsewhere. */
SEC("perf_event")
int on_fault_event(struct fault_event *context)
{
    u64 instruction = context->registers[ARCH_INSTRUCTION_REGISTER];

    return fault_emit(context->address, instruction, (s64)instruction < 0 ? FAULT_IN_KERNEL : 0);
}
