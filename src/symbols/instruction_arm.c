/*
 * arm64. Every instruction is four bytes and the branches are a few bit patterns, which are matched here. Capstone 4
 * would refuse every function with an atomic instruction or pointer authentication, and so most of glibc.
 */
#include <string.h>

#include "symbols/instruction.h"

#define NOP 0xd503201f

static u64 signed_field(u32 word, int low, int width)
{
    return (u64)((s64)((u64)word << (64 - low - width)) >> (64 - width));
}

static struct operand register_at(u32 word, int low)
{
    int number = word >> low & 31;

    return OPERAND_REGISTER(number == 31 ? REGISTER_NONE : number);
}

static void jump(struct instruction *instruction, u64 words, struct guard guard)
{
    instruction->flow = FLOW_JUMP;
    instruction->target = instruction->address + words * 4;
    instruction->guard = guard;
}

static void classify_branch(u32 word, struct instruction *instruction)
{
    struct guard test = {word >> 24 & 1 ? GUARD_NONZERO : GUARD_ZERO, 0, register_at(word, 0)};

    if ((word & 0xfc000000) == 0x14000000) { /* b */
        jump(instruction, signed_field(word, 0, 26), (struct guard){GUARD_NONE});
    } else if ((word & 0xfc000000) == 0x94000000) { /* bl */
        instruction->flow = FLOW_CALL;
    } else if ((word & 0xff000000) == 0x54000000) { /* b.cond */
        jump(instruction, signed_field(word, 5, 19),
             (struct guard){(word & 14) == 14 ? GUARD_NONE : GUARD_FLAGS, word & 15,
                            OPERAND_REGISTER(REGISTER_ARM_FLAGS)});
    } else if ((word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
        test.value = word >> 31 ? ~0ULL : ~0U;
        jump(instruction, signed_field(word, 5, 19), test);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        test.value = 1ULL << ((word >> 31) << 5 | (word >> 19 & 31));
        jump(instruction, signed_field(word, 5, 14), test);
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret, and their forms that authenticate */
        static const enum flow flows[] = {FLOW_INDIRECT, FLOW_CALL, FLOW_RETURN, FLOW_NEXT};

        instruction->flow = flows[word >> 21 & 3];
        instruction->takes_probe = (word & 0xff9ffc1f) == 0xd61f0000;
        if (instruction->flow == FLOW_INDIRECT)
            instruction->guard = (struct guard){GUARD_TARGET, 0, register_at(word, 5)};
    }
}

bool instruction_decode_arm(struct instruction_reader *reader, struct instruction *instruction)
{
    u32 word;

    if (reader->size < sizeof(word) || reader->address % sizeof(word))
        return false;
    memcpy(&word, reader->bytes, sizeof(word));
    instruction->size = sizeof(word);
    instruction->is_nop = word == NOP;
    classify_branch(word, instruction);

    u64 distance = signed_field(word, 5, 19) << 2 | (word >> 29 & 3);

    if ((word & 0x9f000000) == 0x90000000) /* adrp */
        reader->pages[word & 31] = (reader->address & ~0xfffULL) + (distance << 12);
    else if ((word & 0x9f000000) == 0x10000000) /* adr */
        instruction->reference = reader->address + distance;
    else if ((word & 0xffc00000) == 0x91000000 && reader->pages[word >> 5 & 31]) /* add */
        instruction->reference = reader->pages[word >> 5 & 31] + (word >> 10 & 0xfff);

    /* Exceptions such as svc; writes of system registers; exclusive loads and stores; udf. */
    if ((word & 0xff000000) == 0xd4000000 || (word & 0xfff00000) == 0xd5100000 || (word & 0xfff8f01f) == 0xd500401f ||
        (word & 0x3f800000) == 0x08000000 || word >> 16 == 0)
        instruction->takes_probe = false;
    return true;
}
