/*
 * A probe on data would change what the program reads. On arm64, data is what the assembler marked with $d and what a
 * literal load reads; those words are passed over, as Go's literal pools must be. On x86-64 nothing tells where data
 * ends and instructions start again, so a function that shows any is refused.
 */
#include "symbols/code.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LARGEST_FUNCTION (4 * MIB)
#define WORD sizeof(u32)

/* A mark that comes before the range says nothing of it: the object that this code came from may have had none. */
static void flag_marked(const struct symbol_table *marks, struct function_range range, bool *is_data)
{
    size_t next = symbol_table_after(marks, range.address - 1);
    bool in_data = false;

    for (u64 offset = 0; offset < range.size; offset += WORD) {
        for (; next < marks->count && marks->symbols[next].address < range.address + offset + WORD; next++)
            in_data = marks->symbols[next].kind == SYMBOL_DATA;
        is_data[offset / WORD] = in_data;
    }
}

static void flag_literal(const struct instruction *load, struct function_range range, bool *is_data)
{
    for (u64 at = load->literal; at < load->literal + load->literal_size; at += WORD) {
        if (at - range.address < range.size)
            is_data[(at - range.address) / WORD] = true;
    }
}

/* Go has no marks, and its pools have words that nothing reads. A function's last pool follows a jump to itself. */
static void flag_go_pool(const struct instruction *code, size_t count, bool *is_data)
{
    size_t start = count;

    while (start && !(code[start - 1].flow == FLOW_JUMP && code[start - 1].target == code[start - 1].address))
        start--;
    for (size_t i = start; start && i < count; i++) {
        if (!code[i].size && !is_data[i])
            memset(is_data + start, true, count - start);
    }
}

/* A word that cannot be decoded is held against the range only at the end, as a later load may show it to be data. */
static size_t sweep_words(struct elf_file *file, struct instruction_reader *reader, struct instruction **code,
                          size_t *count)
{
    struct function_range range = {reader->address, reader->size};
    bool *is_data = memory_new(range.size / WORD + 1), has_gaps = false;
    struct error ignored;
    size_t decoded = 0;

    elf_file_symbols(file, &ignored);
    flag_marked(&file->marks, range, is_data);
    while (reader->size) {
        struct instruction instruction = {reader->address};

        if (!is_data[*count] && instruction_next(reader, &instruction))
            flag_literal(&instruction, range, is_data);
        else
            instruction_skip(reader, MINIMUM(WORD, reader->size));
        has_gaps |= !instruction.size;
        *ARRAY_APPEND(*code, *count) = instruction;
    }
    if (has_gaps && elf_file_section(file, ".go.buildinfo", &(GElf_Shdr){0}))
        flag_go_pool(*code, *count, is_data);
    for (; decoded < *count && (is_data[decoded] || (*code)[decoded].size); decoded++) {
        if (is_data[decoded])
            (*code)[decoded] = (struct instruction){range.address + decoded * WORD, .size = WORD, .is_data = true};
    }
    free(is_data);
    *count = decoded;
    return decoded * WORD;
}

static size_t sweep_bytes(struct instruction_reader *reader, struct instruction **code, size_t *count)
{
    size_t size = reader->size;

    for (struct instruction instruction; instruction_next(reader, &instruction);)
        *ARRAY_APPEND(*code, *count) = instruction;
    return size - reader->size;
}

int code_sweep(struct elf_file *file, struct function_range range, struct instruction **code, size_t *count,
               struct error *error)
{
    const struct elf_segment *segment = elf_file_segment(file, range.address);
    size_t decoded = 0;

    *code = NULL;
    *count = 0;
    if (instruction_prepare(file->is_64_bit ? file->machine : EM_NONE, error) < 0)
        return -1;
    if (range.size == 0 || range.size > LARGEST_FUNCTION)
        return error_set(error, range.size ? "it is larger than 4 MB" : "nothing in the file gives its size");
    u8 *bytes = memory_new(range.size);
    struct instruction_reader reader = {file->machine, bytes, range.size, range.address};
    bool is_code = segment && segment->is_code && elf_file_copy(file, range.address, bytes, range.size);

    if (is_code)
        decoded =
            file->machine == EM_AARCH64 ? sweep_words(file, &reader, code, count) : sweep_bytes(&reader, code, count);
    free(bytes);
    if (!is_code)
        return error_set(error, "it lies outside the file's code");
    return decoded < range.size ? error_set(error, "the bytes at offset 0x%zx are no instruction", decoded) : 0;
}

/* Whether the bytes that end at `end` could be a jump's, for a target that is `distance` from there. */
static bool could_end_jump(u16 machine, const u8 *bytes, size_t end, s64 distance)
{
    u32 word = 0, words = (u32)(distance / 4 + 1);

    if (end >= WORD)
        memcpy(&word, bytes + end - WORD, WORD);
    if (machine != EM_AARCH64)
        return (s8)bytes[end - 1] == distance || (s32)word == distance;
    return end % WORD == 0 && (word >> 26 & 7) == 5 &&
           (!((word ^ words) & 0x3ffffff) || !((word >> 5 ^ words) & 0x3fff));
}

bool code_may_jump_to(const struct elf_file *file, struct function_range range, u64 target)
{
    if (range.size == 0 || range.size > LARGEST_FUNCTION)
        return false;
    u8 *bytes = memory_new(range.size);
    bool is_read = elf_file_copy(file, range.address, bytes, range.size), may = false;

    for (size_t end = 1; is_read && !may && end <= range.size; end++)
        may = could_end_jump(file->machine, bytes, end, (s64)(target - range.address - end));
    free(bytes);
    return may;
}

static int compare_address(const void *key, const void *element)
{
    const struct instruction *instruction = element;
    u64 address = *(const u64 *)key;

    return address < instruction->address ? -1 : address >= instruction->address + instruction->size;
}

const struct instruction *code_around(const struct instruction *code, size_t count, u64 address)
{
    return count ? bsearch(&address, code, count, sizeof(*code), compare_address) : NULL;
}

/* Padding may come before data, and so may a call or trap that never comes back. */
static bool runs_on(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP
               ? instruction->guard.kind != GUARD_NONE
               : instruction->flow == FLOW_NEXT && instruction->takes_probe && !instruction->is_nop;
}

/* Which instructions can follow the first, as an array to free. Returns NULL if an indirect jump could reach any. */
static bool *find_reached(const struct instruction *code, size_t count)
{
    bool *reached = memory_new(count), is_known = true;
    size_t *starts = memory_new((count + 1) * sizeof(*starts)), waiting = 1;

    while (waiting) {
        for (size_t i = starts[--waiting]; i < count && !reached[i]; i++) {
            const struct instruction *to = code[i].flow == FLOW_JUMP ? code_around(code, count, code[i].target) : NULL;

            reached[i] = true;
            is_known &= code[i].flow != FLOW_INDIRECT;
            if (to)
                starts[waiting++] = to - code;
            if (code[i].flow == FLOW_RETURN || (code[i].flow == FLOW_JUMP && !runs_on(&code[i])))
                break;
        }
    }
    free(starts);
    if (!is_known)
        free(reached);
    return is_known ? reached : NULL;
}

/* Without marks, a place whose address is taken and that nothing reaches is a table of unknown length. */
static int check_tables(const struct instruction *code, size_t count, struct error *error)
{
    bool *reached = find_reached(code, count);
    int result = 0;

    for (size_t i = 0; reached && i < count && result == 0; i++) {
        const struct instruction *to =
            reached[i] && code[i].is_adr ? code_around(code, count, code[i].reference) : NULL;

        if (to && !reached[to - code])
            result = error_set(error, "it takes the address of offset 0x%llx, which never runs, so it may hold data",
                               code[i].reference - code->address);
    }
    free(reached);
    return result;
}

int code_check(const struct elf_file *file, const struct instruction *code, size_t count, struct error *error)
{
    for (const struct instruction *at = code; at < code + count; at++) {
        const struct instruction *to = at->flow == FLOW_JUMP ? code_around(code, count, at->target) : NULL;
        const struct instruction *used = at->literal ? code_around(code, count, at->literal) : NULL;
        u64 offset = at->address - code->address;

        if (to && at->target - to->address > to->is_locked)
            return error_set(error, "the jump at offset 0x%llx lands inside an instruction, so it may hold data",
                             offset);
        if ((to && to->is_data) || (at + 1 < code + count && at[1].is_data && runs_on(at)))
            return error_set(error, "the instruction at offset 0x%llx leads into data", offset);
        if (used && !used->is_data)
            return error_set(error, "the instruction at offset 0x%llx uses data among the code", offset);
    }
    return count && file->machine == EM_AARCH64 && file->marks.count == 0 ? check_tables(code, count, error) : 0;
}
