/* The system call conventions. BPF programs include this too. */
#pragma once

enum abi_id {
#define ABI(constant, number, ...) ABI_##constant = (number),
#include "abi/abis.def"
#undef ABI
    ABI_LIMIT
};

#define ABI_BIT(abi) (1U << (abi))

enum {
#define ABI(constant, number, name, word, ...) | ((word) == 4) << (number)
    ABI_BITS_OF_WORD32 = 0
#include "abi/abis.def"
#undef ABI
};

/* Whether its pointers and longs have 32 bits. */
#define ABI_IS_WORD32(abi) ((abi) < ABI_LIMIT && ABI_BITS_OF_WORD32 & ABI_BIT(abi))

/* Every table's numbers are below this. */
#define ABI_CALL_LIMIT 512
