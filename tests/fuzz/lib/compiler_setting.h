/* The compiler that each of the fuzzer's inputs gets, in a world that needs no privilege and has one process. */
#pragma once

#include "d/compiler.h"

#define FUZZ_TARGET_PID 1000

/* Which of fentry, kprobes and multi-attach the kernel seems to have. */
enum kernel_kind {
    KERNEL_WITHOUT_FBT,
    KERNEL_WITH_FENTRY,
    KERNEL_WITH_KPROBES,
    KERNEL_WITH_ALL,
    KERNEL_KIND_LIMIT
};

/* A compiler that has read the library and nothing else. There is one at a time. */
struct d_compiler *setting_begin(enum kernel_kind kind);
void setting_end(void);
