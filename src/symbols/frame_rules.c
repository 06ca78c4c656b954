#include "symbols/frame_rules.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"

struct frame_rules {
    Dwarf_CFI *exception_frames; /* .eh_frame */
    Elf *whole;                  /* the file again, if those had to be found without its sections */
    Dwarf *debug;                /* for .debug_frame, which Go has instead */
    bool sought_debug;
    struct map steps; /* struct frame_step, by address */
    struct arena arena;
};

static void free_rules(struct frame_rules *rules)
{
    if (rules->exception_frames)
        dwarf_cfi_end(rules->exception_frames);
    dwarf_end(rules->debug);
    elf_end(rules->whole);
    map_free(&rules->steps);
    arena_free(&rules->arena);
    free(rules);
}

/* Without the section libdw has libelf read the whole file, which leaks any section that it has read before. */
static Dwarf_CFI *find_exception_frames(struct elf_file *file)
{
    GElf_Shdr header;

    if (elf_file_section(file, ".eh_frame", &header))
        return dwarf_getcfi_elf(file->elf);
    Elf *whole = file->frame_index_size ? elf_begin(file->fd, ELF_C_READ, NULL) : NULL;
    file->frame_rules->whole = whole;
    return whole && elf_rawfile(whole, NULL) ? dwarf_getcfi_elf(whole) : NULL;
}

/* Opening the DWARF inflates all of it, so that is put off until .eh_frame has failed and there is a .debug_frame. */
static Dwarf_Frame *find_frame(struct elf_file *file, u64 address)
{
    struct frame_rules *rules = file->frame_rules;
    Dwarf_Frame *frame;
    GElf_Shdr header;

    if (dwarf_cfi_addrframe(rules->exception_frames, address, &frame) == 0)
        return frame;
    if (!rules->sought_debug) {
        const struct elf_file *candidates[] = {file, elf_file_debug(file)};

        for (size_t i = 0; i < COUNT_OF(candidates) && candidates[i] && !rules->debug; i++) {
            if (elf_file_section(candidates[i], ".debug_frame", &header) ||
                elf_file_section(candidates[i], ".zdebug_frame", &header))
                rules->debug = dwarf_begin_elf(candidates[i]->elf, DWARF_C_READ, NULL);
        }
        rules->sought_debug = true;
    }
    return dwarf_cfi_addrframe(dwarf_getcfi(rules->debug), address, &frame) == 0 ? frame : NULL;
}

static const void *keep(struct frame_rules *rules, const void *items, size_t size)
{
    return size ? memcpy(arena_new(&rules->arena, size), items, size) : NULL;
}

/* libdw's default rules leave out some registers that calls preserve, so "undefined" counts only for the return. */
static void compile(struct frame_rules *rules, Dwarf_Frame *frame, struct frame_step *step)
{
    struct frame_rule found[FRAME_REGISTER_COUNT];
    int return_register = dwarf_frame_info(frame, NULL, NULL, &step->is_signal_frame);
    Dwarf_Op space[3], *operations;
    size_t count;

    if (return_register < 0 || return_register >= FRAME_REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &operations, &count) < 0 || count == 0)
        return;
    step->return_register = return_register;
    step->frame_address = (struct frame_rule){.count = count, keep(rules, operations, count * sizeof(*operations))};
    for (int number = 0; number < FRAME_REGISTER_COUNT; number++) {
        if (dwarf_frame_register(frame, number, space, &operations, &count) < 0)
            found[step->rule_count++] = (struct frame_rule){number, true};
        else if (count || (operations && number == return_register))
            found[step->rule_count++] =
                (struct frame_rule){number, count == 0, count, keep(rules, operations, count * sizeof(*operations))};
    }
    step->rules = (struct frame_rule *)keep(rules, found, step->rule_count * sizeof(*found));
}

const struct frame_step *frame_rules_at(struct elf_file *file, u64 address)
{
    if (!file->frame_rules) {
        file->frame_rules = memory_new(sizeof(*file->frame_rules));
        file->frame_rules->exception_frames = find_exception_frames(file);
        file->free_frame_rules = free_rules;
    }
    struct frame_step *step = map_find_number(&file->frame_rules->steps, address);

    if (!step) {
        Dwarf_Frame *frame = find_frame(file, address);

        step = map_obtain_number(&file->frame_rules->steps, address, sizeof(*step));
        if (frame)
            compile(file->frame_rules, frame, step);
        free(frame);
    }
    return step->frame_address.count ? step : NULL;
}

bool frame_rules_has_frame(struct elf_file *file, u64 address)
{
    const struct frame_step *step = frame_rules_at(file, address);
    bool is_x86 = file->machine == EM_X86_64;

    if (!step)
        return false;
    const Dwarf_Op *rule = step->frame_address.operations;

    return step->frame_address.count != 1 || rule->atom != DW_OP_bregx || rule->number != (is_x86 ? 7 : 31) ||
           rule->number2 != (is_x86 ? 8 : 0);
}
