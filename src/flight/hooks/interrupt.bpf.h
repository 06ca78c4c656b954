/* Interrupts and page faults. */
#pragma once

#include "flight/ring.bpf.h"

HOOK(irq_handler_entry)
{
    struct irqaction *action = (void *)arguments[1];

    EMIT_TEXT(irq_entry, NO_TASK, 32, BPF_CORE_READ(action, name), arguments[0]);
    return 0;
}

HOOK(irq_handler_exit)
{
    EMIT(irq_exit, NO_TASK, arguments[0], (u32)arguments[2] != 0);
    return 0;
}

SIMPLE_HOOK(softirq_entry, softirq_entry, arguments[0])
SIMPLE_HOOK(softirq_exit, softirq_exit, arguments[0])
SIMPLE_HOOK(softirq_raise, softirq_raise, arguments[0])
SIMPLE_HOOK(local_timer_entry, vector_entry, VECTOR_TIMER)
SIMPLE_HOOK(local_timer_exit, vector_exit, VECTOR_TIMER)
SIMPLE_HOOK(reschedule_entry, vector_entry, VECTOR_RESCHEDULE)
SIMPLE_HOOK(reschedule_exit, vector_exit, VECTOR_RESCHEDULE)
SIMPLE_HOOK(call_function_entry, vector_entry, VECTOR_CALL)
SIMPLE_HOOK(call_function_exit, vector_exit, VECTOR_CALL)
SIMPLE_HOOK(call_function_single_entry, vector_entry, VECTOR_CALL_SINGLE)
SIMPLE_HOOK(call_function_single_exit, vector_exit, VECTOR_CALL_SINGLE)

HOOK(nmi_handler)
{
    EMIT(nmi, NO_TASK, arguments[0], arguments[1], arguments[2]);
    return 0;
}

static INLINE int record_fault(u64 address, u64 instruction, u32 access)
{
    EMIT(page_fault, NO_TASK, address, instruction, access, (s64)instruction < 0);
    return 0;
}

static INLINE int record_x86_fault(const u64 *arguments)
{
    u64 code = arguments[2];

    return record_fault(arguments[0], arch_instruction((void *)arguments[1]),
                        code & 0x10  ? ACCESS_EXECUTE
                        : code & 0x2 ? ACCESS_WRITE
                                     : ACCESS_READ);
}

HOOK(page_fault_user)
{
    return record_x86_fault(arguments);
}

HOOK(page_fault_kernel)
{
    return record_x86_fault(arguments);
}

/* For kernels without those two tracepoints. */
SEC("perf_event")
int on_perf_page_fault(struct fault_event *context)
{
    return record_fault(context->address, context->registers[ARCH_INSTRUCTION_REGISTER], ACCESS_UNKNOWN);
}
