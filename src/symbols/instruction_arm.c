/*
 * arm64, through Capstone. It says whether a word is an instruction, and which; operands are read from their fields.
 * Capstone 4 knows only Armv8.0, while glibc has atomics, pointer authentication, memory tagging and SVE. So a word
 * that it refuses is still taken if it is in one of the groups of encodings that were given out later.
 */
#include <elf.h>
#include <string.h>

#include "symbols/disassembler.h"
#include "symbols/instruction.h"

#define NOP 0xd503201f
#define GO_TRAP 0xbea71700

static const struct {
    u32 mask, value;
    unsigned id; /* of the older instruction that has the same flow */
} later_groups[] = {
    {0xfefff800, 0xd61f0800, ARM64_INS_BR}, /* branches that authenticate their pointer */
    {0xfefff800, 0xd63f0800, ARM64_INS_BLR},
    {0xfffffbff, 0xd65f0bff, ARM64_INS_RET},
    {0xff000010, 0x54000010, ARM64_INS_B}, /* bc.cond */
    {0x3f000000, 0x08000000},              /* compare and swap */
    {0x3b200c00, 0x38200000},              /* the other atomics */
    {0xff200400, 0xf8200400},              /* loads that authenticate */
    {0x3b000000, 0x19000000},              /* ordered loads and stores, memory tags, copy and set */
    {0xfe400000, 0x68000000},              /* stgp */
    {0x1f800000, 0x11800000},              /* tag arithmetic, minimum and maximum */
    {0x1fe00000, 0x1ac00000},              /* signing and tagging pointers, counting bits */
    {0x1fe00000, 0x1a000000},              /* moves to the flags */
    {0xff800000, 0xd5000000},              /* system instructions */
    {0x8e000000, 0x0e000000},              /* vectors and floating point */
    {0xff000000, 0x9e000000},
    {0xff000000, 0xce000000}, /* hashes and ciphers */
    {0x1e000000, 0x04000000}, /* SVE */
    {0x9e000000, 0x80000000}, /* SME */
    {0xffff0000, 0x00000000}, /* udf */
    {0xffffffff, GO_TRAP},
};

static bool identify(const struct instruction_reader *reader, u32 word, unsigned *id)
{
    const cs_insn *found = disassembler_decode(EM_AARCH64, reader->bytes, sizeof(word), reader->address);

    if (found) {
        *id = found->id;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(later_groups); i++) {
        *id = later_groups[i].id;
        if ((word & later_groups[i].mask) == later_groups[i].value)
            return true;
    }
    return false;
}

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

static void classify_branch(unsigned id, u32 word, struct instruction *instruction)
{
    struct guard test = {word >> 24 & 1 ? GUARD_NONZERO : GUARD_ZERO, 0, register_at(word, 0)};

    if (id == ARM64_INS_B && (word & 0xfc000000) == 0x14000000) {
        jump(instruction, signed_field(word, 0, 26), (struct guard){GUARD_NONE});
    } else if (id == ARM64_INS_B) {
        jump(instruction, signed_field(word, 5, 19),
             (struct guard){(word & 14) == 14 ? GUARD_NONE : GUARD_FLAGS, word & 15,
                            OPERAND_REGISTER(REGISTER_ARM_FLAGS)});
    } else if (id == ARM64_INS_BL) {
        instruction->flow = FLOW_CALL;
    } else if (id == ARM64_INS_CBZ || id == ARM64_INS_CBNZ) {
        test.value = word >> 31 ? ~0ULL : ~0U;
        jump(instruction, signed_field(word, 5, 19), test);
    } else if (id == ARM64_INS_TBZ || id == ARM64_INS_TBNZ) {
        test.value = 1ULL << ((word >> 31) << 5 | (word >> 19 & 31));
        jump(instruction, signed_field(word, 5, 14), test);
    } else if (id == ARM64_INS_BR || id == ARM64_INS_BLR || id == ARM64_INS_RET) {
        instruction->flow = id == ARM64_INS_BR ? FLOW_INDIRECT : id == ARM64_INS_BLR ? FLOW_CALL : FLOW_RETURN;
        instruction->takes_probe = (word & 0xff9ffc1f) == 0xd61f0000; /* unless it authenticates */
        if (instruction->flow == FLOW_INDIRECT)
            instruction->guard = (struct guard){GUARD_TARGET, 0, register_at(word, 5)};
    }
}

/* The kernel steps over an instruction at another address, where its literal is not. A prefetch has no size. */
static void classify_literal(u32 word, struct instruction *instruction)
{
    static const u8 sizes[2][4] = {{4, 8, 4, 0}, {4, 8, 16, 0}};

    instruction->literal_size = sizes[word >> 26 & 1][word >> 30];
    instruction->literal = instruction->literal_size ? instruction->address + signed_field(word, 5, 19) * 4 : 0;
    instruction->takes_probe = false;
}

bool instruction_decode_arm(struct instruction_reader *reader, struct instruction *instruction)
{
    unsigned id;
    u32 word;

    if (reader->size < sizeof(word) || reader->address % sizeof(word))
        return false;
    memcpy(&word, reader->bytes, sizeof(word));
    if (!identify(reader, word, &id))
        return false;
    instruction->size = sizeof(word);
    instruction->is_nop = word == NOP;
    instruction->is_adr = id == ARM64_INS_ADR && (word & 31) != REGISTER_ARM_LINK;
    classify_branch(id, word, instruction);
    if ((word & 0x3b000000) == 0x18000000)
        classify_literal(word, instruction);

    u64 distance = signed_field(word, 5, 19) << 2 | (word >> 29 & 3);

    if (id == ARM64_INS_ADRP)
        reader->pages[word & 31] = (reader->address & ~0xfffULL) + (distance << 12);
    else if (id == ARM64_INS_ADR)
        instruction->reference = reader->address + distance;
    else if ((word & 0xffc00000) == 0x91000000 && reader->pages[word >> 5 & 31]) /* add */
        instruction->reference = reader->pages[word >> 5 & 31] + (word >> 10 & 0xfff);

    /* Exceptions such as svc; writes of system registers; exclusive loads and stores; traps. */
    if ((word & 0xff000000) == 0xd4000000 || (word & 0xfff00000) == 0xd5100000 || (word & 0xfff8f01f) == 0xd500401f ||
        (word & 0x3f800000) == 0x08000000 || word >> 16 == 0 || word == GO_TRAP)
        instruction->takes_probe = false;
    return true;
}
