/* The system call conventions. Trace files hold these numbers, so they never change. BPF programs include this too. */
#pragma once

enum abi_id {
    ABI_X86_64 = 1,
    ABI_I386 = 2,
    ABI_ARM64 = 3,
    ABI_X32 = 4,   /* recognised, without a table: its calls are shown by number */
    ABI_ARM32 = 5, /* the same */
    ABI_LIMIT
};

/* Every table's numbers are below this. */
#define ABI_CALL_LIMIT 512
