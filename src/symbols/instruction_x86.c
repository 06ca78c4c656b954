/*
 * x86-64, through Capstone. Capstone 4 does not know much of AVX-512 or the shadow stack, which glibc uses. None of
 * those instructions branches and their lengths follow one rule, so they are measured here.
 *
 * The kernel judges a VEX or EVEX instruction by its opcode byte as if it had no such prefix: it takes vpbroadcastb
 * (7a) and vzeroupper (77) for conditional jumps, and "emulates" them. So none of them is ever given a probe.
 */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/disassembler.h"
#include "symbols/instruction.h"

#define LONGEST 15
#define IS_ONE_OF(byte, list) (memchr(list, byte, sizeof(list) - 1) != NULL)

/* The length of a ModRM byte with its SIB byte and displacement. */
static size_t operand_length(const u8 *bytes)
{
    unsigned mode = bytes[0] >> 6, base = bytes[0] & 7;
    bool has_index = mode != 3 && base == 4;

    if (has_index)
        base = bytes[1] & 7;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static size_t measure_vector(const u8 *bytes, struct instruction *instruction)
{
    size_t prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : 4;
    unsigned map = prefix == 2 ? 1 : bytes[1] & (prefix == 3 ? 31 : 7);
    u8 opcode = bytes[prefix];

    /* Loads, moves from a general register, exclusive or, and broadcasts. */
    instruction->is_skippable = (map == 1 && IS_ONE_OF(opcode, "\x10\x6e\x6f\xef")) ||
                                (map == 2 && IS_ONE_OF(opcode, "\x58\x59\x78\x79\x7a\x7b\x7c"));
    if (map == 0 || map == 4 || map > 6)
        return 0;
    if (map == 1 && opcode == 0x77)
        return prefix + 1;
    return prefix + 1 + operand_length(bytes + prefix + 1) +
           (map == 3 || (map == 1 && IS_ONE_OF(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6")));
}

static void classify_indirect(const char *text, struct instruction *instruction)
{
    struct operand_symbol symbol;
    struct guard *guard = &instruction->guard;

    instruction->flow = FLOW_INDIRECT;
    /* A jump through a fixed slot is a call of another file's function. */
    if (operand_parse(EM_X86_64, text + (*text == '*'), &guard->operand, &symbol) && !symbol.name &&
        guard->operand.base != REGISTER_X86_PC)
        guard->kind = GUARD_TARGET;
}

/* The address of a memory operand such as -0x10(%rip), or 0. */
static u64 relative_operand(const cs_insn *found)
{
    const char *start = strstr(found->op_str, "(%rip)");

    if (!start || found->id == X86_INS_LEA || found->id == X86_INS_NOP || strncmp(found->mnemonic, "prefetch", 8) == 0)
        return 0;
    while (start > found->op_str && !strchr(" *:", start[-1]))
        start--;
    return found->address + found->size + strtoll(start, NULL, 0);
}

static void classify(const u8 *opcode, const cs_insn *found, struct instruction *instruction)
{
    bool is_near_branch = opcode[0] == 0x0f && opcode[1] >> 4 == 8;
    struct operand_symbol symbol;
    struct operand operand;
    char source[sizeof(found->op_str)] = "";

    if (found->id == X86_INS_RET) {
        instruction->flow = FLOW_RETURN;
    } else if (found->id == X86_INS_CALL) {
        instruction->flow = FLOW_CALL;
    } else if (found->id == X86_INS_JMP && opcode[0] == 0xff) {
        classify_indirect(found->op_str, instruction);
    } else if (found->id == X86_INS_JMP || is_near_branch || opcode[0] >> 4 == 7) {
        instruction->flow = FLOW_JUMP;
        instruction->target = strtoull(found->op_str, NULL, 0);
        if (found->id != X86_INS_JMP)
            instruction->guard =
                (struct guard){GUARD_FLAGS, opcode[is_near_branch] & 15, OPERAND_REGISTER(REGISTER_X86_FLAGS)};
    } else if (found->id == X86_INS_LEA || (found->id == X86_INS_MOV && found->op_str[0] == '$')) {
        memcpy(source, found->op_str, strcspn(found->op_str, ","));
        if (operand_parse(EM_X86_64, source, &operand, &symbol) &&
            (operand.base == REGISTER_X86_PC || !operand.is_memory))
            instruction->reference = operand.displacement + (operand.is_memory ? found->address + found->size : 0);
    }
    instruction->literal = relative_operand(found);
    instruction->is_nop = found->id == X86_INS_NOP;
    /* Port I/O, software interrupts, hlt, cli, sti and a move to a segment register. */
    if (IS_ONE_OF(opcode[0], "\x6c\x6d\x6e\x6f\x8e\xcc\xcd\xce\xcf\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf1\xf4\xfa\xfb"))
        instruction->takes_probe = false;
}

bool instruction_decode_x86(const struct instruction_reader *reader, struct instruction *instruction)
{
    u8 bytes[2 * LONGEST] = {0};
    const u8 *opcode = bytes;
    size_t size = MINIMUM(reader->size, LONGEST), length = 0;
    const cs_insn *found;

    memcpy(bytes, reader->bytes, size);
    instruction->is_locked = bytes[0] == 0xf0;
    for (; *opcode >> 4 == 4 || IS_ONE_OF(*opcode, "\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3"); opcode++) {
        if (IS_ONE_OF(*opcode, "\x26\x2e\x36\x3e\xf0"))
            instruction->takes_probe = false;
    }
    if (IS_ONE_OF(*opcode, "\xc4\xc5\x62")) {
        length = measure_vector(opcode, instruction);
    } else if ((found = disassembler_decode(EM_X86_64, bytes, size, reader->address))) {
        instruction->size = found->size;
        classify(opcode, found, instruction);
        /* "notrack" marks a jump through a switch's table. */
        if (instruction->flow == FLOW_INDIRECT && bytes[0] == 0x3e)
            instruction->flow = FLOW_NEXT;
        return true;
    } else if (opcode[0] == 0x0f && IS_ONE_OF(opcode[1], "\x01\x1e\xae\xc7")) {
        length = 2 + operand_length(opcode + 2);
    }
    instruction->takes_probe = false;
    instruction->size = opcode - bytes + length;
    return length && instruction->size <= MINIMUM(reader->size, LONGEST);
}
