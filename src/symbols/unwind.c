/*
 * libdw's own unwinder (dwfl_thread_getframes) wants a session per process and interprets the call frame information
 * again for every frame. This one takes the rules from libdw once per address and file, and only evaluates them.
 */
#include "symbols/unwind.h"

#include <dwarf.h>

#include "symbols/frame_rules.h"

#define MOST_FRAMES 256

enum {
    FRAME_POINTER = ARCH_DWARF_FRAME_POINTER,
    STACK_POINTER = ARCH_DWARF_STACK_POINTER
};

/* The word of struct pt_regs that holds each DWARF register. */
static const u8 words[] = {ARCH_DWARF_REGISTERS};

struct registers {
    u64 values[FRAME_REGISTER_COUNT];
    u32 known; /* a bit each */
};

struct walk {
    const struct unwind_sample *sample;
    u64 stack_start;
    struct registers registers;
    u64 program_counter, frame_address;
    bool is_return_address;
    enum unwind_end end; /* why the last step failed */
};

static bool read_stack(struct walk *walk, u64 address, u64 *value)
{
    u64 offset = address - walk->stack_start;

    if (offset >= walk->sample->stack_size || walk->sample->stack_size - offset < sizeof(*value)) {
        if (offset < 8 * MIB)
            walk->end = UNWIND_TRUNCATED;
        return false;
    }
    memcpy(value, (const u8 *)walk->sample->stack + offset, sizeof(*value));
    return true;
}

static bool read_register(const struct walk *walk, u64 number, u64 addend, u64 *value)
{
    if (number >= FRAME_REGISTER_COUNT || !(walk->registers.known >> number & 1))
        return false;
    *value = walk->registers.values[number] + addend;
    return true;
}

/* The operations that push a value and take none. */
static bool evaluate_operand(const struct walk *walk, const Dwarf_Op *operation, u64 *value)
{
    u8 atom = operation->atom;

    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return read_register(walk, atom - DW_OP_breg0, operation->number, value);
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return read_register(walk, operation->number, atom == DW_OP_bregx ? operation->number2 : 0, value);
    if (atom == DW_OP_call_frame_cfa)
        *value = walk->frame_address;
    else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        *value = atom - DW_OP_lit0;
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        *value = operation->number;
    else
        return false;
    return true;
}

/* Those that compilers and linkers use: for the PLT, and for stacks that are aligned again. */
static bool evaluate_binary(u8 atom, u64 *left, u64 right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right & 63;
        return true;
    case DW_OP_ge:
        *left = (s64)*left >= (s64)right;
        return true;
    default:
        return false;
    }
}

/* The result is the value itself if *is_value comes back true, and otherwise where it is stored. */
static bool evaluate(struct walk *walk, const struct frame_rule *rule, u64 *result, bool *is_value)
{
    u64 stack[16];
    size_t depth = 0;

    for (size_t i = 0; i < rule->count; i++) {
        const Dwarf_Op *operation = &rule->operations[i];

        *is_value = operation->atom == DW_OP_stack_value || operation->atom == DW_OP_regx;
        if (depth < COUNT_OF(stack) && evaluate_operand(walk, operation, &stack[depth]))
            depth++;
        else if (depth && operation->atom == DW_OP_plus_uconst)
            stack[depth - 1] += operation->number;
        else if (depth > 1 && evaluate_binary(operation->atom, &stack[depth - 2], stack[depth - 1]))
            depth--;
        else if (depth && operation->atom == DW_OP_deref) {
            if (!read_stack(walk, stack[depth - 1], &stack[depth - 1]))
                return false;
        } else if (operation->atom != DW_OP_stack_value)
            return false;
    }
    if (depth)
        *result = stack[depth - 1];
    return depth;
}

static bool step_by_rules(struct walk *walk, const struct frame_step *step)
{
    struct registers caller = walk->registers;
    bool is_value;

    if (!evaluate(walk, &step->frame_address, &walk->frame_address, &is_value))
        return false;
    caller.values[STACK_POINTER] = walk->frame_address;
    for (size_t i = 0; i < step->rule_count; i++) {
        const struct frame_rule *rule = &step->rules[i];
        u64 value;

        if (rule->is_lost && rule->number == step->return_register) {
            walk->end = UNWIND_COMPLETE;
            return false;
        }
        bool found = evaluate(walk, rule, &value, &is_value);

        /* An epilogue has popped the register already if its slot is below the stack pointer. */
        if (found && !is_value && value < walk->stack_start && rule->number != step->return_register)
            continue;
        if (found && (is_value || read_stack(walk, value, &value))) {
            caller.values[rule->number] = value;
            caller.known |= 1U << rule->number;
        } else {
            caller.known &= ~(1U << rule->number);
        }
    }
    walk->registers = caller;
    walk->is_return_address = !step->is_signal_frame;
    return read_register(walk, step->return_register, 0, &walk->program_counter);
}

/* On both architectures the frame pointer leads to the caller's frame pointer and then the return address. */
static bool step_by_frame_pointer(struct walk *walk)
{
    u64 frame, *values = walk->registers.values;

    if (!read_register(walk, FRAME_POINTER, 0, &frame) || frame < values[STACK_POINTER] ||
        !read_stack(walk, frame, &values[FRAME_POINTER]) || !read_stack(walk, frame + 8, &walk->program_counter))
        return false;
    values[STACK_POINTER] = frame + 16;
    walk->registers.known = 1U << FRAME_POINTER | 1U << STACK_POINTER;
    walk->is_return_address = true;
    return true;
}

#ifdef __aarch64__
/* The vDSO's signal trampoline has no rules. Above it lie a siginfo and a ucontext with the interrupted registers. */
static bool step_over_signal(struct walk *walk, struct address_space *space)
{
    static const u32 sigreturn[] = {0xd2801168, 0xd4000001};
    const u64 saved = walk->registers.values[STACK_POINTER] + 128 + 184;
    struct location location = address_space_locate(space, walk->program_counter, false);
    u32 code[2];

    if (!location.file || !elf_file_copy(location.file, location.file_address, code, sizeof(code)) ||
        memcmp(code, sigreturn, sizeof(code)) != 0 || !read_stack(walk, saved + 32 * 8, &walk->program_counter))
        return false;
    for (int number = 0; number < FRAME_REGISTER_COUNT; number++)
        read_stack(walk, saved + number * 8, &walk->registers.values[number]);
    walk->registers.known = ~0U;
    walk->is_return_address = false;
    return true;
}
#else
static bool step_over_signal(struct walk *walk __attribute__((unused)),
                             struct address_space *space __attribute__((unused)))
{
    return false;
}
#endif

static bool step(struct walk *walk, struct address_space *space)
{
    u64 inside = walk->program_counter - walk->is_return_address, address;
    const struct mapping *mapping = address_space_mapping(space, inside);
    const struct frame_step *rules = NULL;
    struct error ignored;

    if (mapping && mapping->file && elf_file_read(mapping->file, &ignored) == 0 &&
        elf_file_address_of(mapping->file, inside - mapping->start + mapping->offset, &address))
        rules = frame_rules_at(mapping->file, address);
    walk->end = UNWIND_STUCK;
    if (!(rules ? step_by_rules(walk, rules) : step_over_signal(walk, space) || step_by_frame_pointer(walk)))
        return false;
    walk->program_counter &= ARCH_ADDRESS_MASK;
    walk->end = rules && walk->program_counter == 0 ? UNWIND_COMPLETE : UNWIND_STUCK;

    /* A caller outside all code is a misreading, and is better left out than shown. */
    return address_space_mapping(space, walk->program_counter - walk->is_return_address);
}

enum unwind_end unwind(struct address_space *space, const struct unwind_sample *sample, struct unwind_frame *frames,
                       size_t *count)
{
    struct walk walk = {.sample = sample};
    u64 saved[UNWIND_REGISTER_WORDS];
    size_t room = *count;

    memcpy(saved, sample->registers, sizeof(saved));
    for (size_t number = 0; number < COUNT_OF(words); number++) {
        walk.registers.values[number] = saved[words[number]];
        walk.registers.known |= 1U << number;
    }
    walk.program_counter = saved[ARCH_INSTRUCTION_REGISTER];
    walk.stack_start = saved[UNWIND_STACK_POINTER_WORD];
    for (*count = 0; *count < room;) {
        frames[(*count)++] = (struct unwind_frame){walk.program_counter, walk.is_return_address};
        if (!step(&walk, space))
            return walk.end;
    }
    return UNWIND_TRUNCATED;
}

enum unwind_end unwind_print(struct buffer *out, struct address_space *space, const struct unwind_sample *sample)
{
    struct unwind_frame frames[MOST_FRAMES];
    size_t count = COUNT_OF(frames);
    enum unwind_end end = unwind(space, sample, frames, &count);

    for (size_t i = 0; i < count; i++) {
        struct location location = address_space_locate(space, frames[i].address, frames[i].is_return_address);

        location_print(out, &location);
        if (location.file && !location.symbol)
            buffer_format(out, " [0x%llx]", location.file_address);
        buffer_char(out, '\0');
    }
    if (end != UNWIND_COMPLETE)
        buffer_add(out, "...", sizeof("..."));
    return end;
}
