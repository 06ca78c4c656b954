#include "output/words.h"

void loss_describe(struct buffer *out, const struct record_lost *lost)
{
    u32 cause = lost->record.code;

    buffer_format(out, "%llu %s", lost->count,
                  cause == LOST_THREADS   ? "threads could not be followed"
                  : cause == LOST_SKIPPED ? "events skipped by the kernel"
                                          : "records");
    if (lost->record.cpu != RECORD_NO_CPU)
        buffer_format(out, " on CPU %u", lost->record.cpu);
}

const char *fact_name(u32 fact)
{
    static const char *const names[] = {
        [FACT_COMMAND_LINE] = "command", [FACT_DIRECTORY] = "directory", [FACT_DESCRIPTOR] = "fd",
        [FACT_CGROUP] = "cgroup",        [FACT_THREAD_STATE] = "state",  [FACT_KERNEL_STACK] = "stack",
        [FACT_PROGRAM] = "program",      [FACT_SOCKET] = "socket",       [FACT_NOTICE] = "notice",
    };

    return fact < COUNT_OF(names) ? names[fact] : NULL;
}

const char *fault_access(u32 code)
{
    return code & FAULT_EXECUTE ? "execute" : code & FAULT_WRITE ? "write" : "read";
}
