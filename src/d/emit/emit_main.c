/* A program's main function, which finds the site that fired, takes a frame, and calls the groups of clauses. */
#include "d/emit/emit.h"
#include "d/providers/providers.h"

enum {
    WORD = sizeof(u64)
};

void d_call_group(struct d_emitter *emitter, struct d_code *group)
{
    d_move(emitter->code, R1, R7);
    d_move(emitter->code, R2, R6);
    d_call(emitter->code, group);
    emitter->needs_context |= !group->is_global;
}

void d_look_up_frame(struct d_code *code)
{
    d_store(code, sizeof(u32), R10, -8, R0);
    d_set_map(code, R1, D_MAP_FRAMES);
    d_point(code, R2, R10, -8);
    d_helper(code, BPF_FUNC_map_lookup_elem);
}

/* R7 = a frame that this firing alone uses. R8 is kept. */
static void claim_frame(struct d_emitter *emitter, int end)
{
    struct d_code *code = emitter->code;
    int again = d_label(code), claimed = d_label(code);
    u64 only_cpu = emitter->compiler->options.cpu;
    d_helper(code, BPF_FUNC_get_smp_processor_id);
    if (only_cpu != D_ANY_CPU && emitter->hook->kind->attach)
        d_if(code, R0, BPF_JNE, (s32)only_cpu, end);
    d_store(code, WORD, R10, -16, R0);
    d_set(code, R9, 0);
    d_place(code, again);
    d_load(code, WORD, R0, R10, -16);
    d_alu(code, BPF_MUL, R0, D_FRAMES_PER_CPU);
    d_alu_register(code, BPF_ADD, R0, R9);
    d_look_up_frame(code);
    d_if(code, R0, BPF_JEQ, 0, end);
    d_set(code, R1, 1);
    d_atomic(code, sizeof(u32), BPF_XCHG, R0, D_FRAME(busy), R1);
    d_if(code, R1, BPF_JEQ, 0, claimed);
    d_alu(code, BPF_ADD, R9, 1);
    d_if(code, R9, BPF_JLT, D_FRAMES_PER_CPU, again);
    d_set_data(code, R1, offsetof(struct d_state, busy_drops));
    d_set(code, R0, 1);
    d_atomic(code, WORD, BPF_ADD, R1, 0, R0);
    d_goto(code, end);
    d_place(code, claimed);
    d_move(code, R7, R0);
    d_store(code, WORD, R7, D_FRAME(address), R7);
    d_load(code, sizeof(u32), R0, R10, -8);
    d_store(code, sizeof(u32), R7, D_FRAME(index), R0);
    d_load(code, WORD, R0, R10, -16);
    d_store(code, sizeof(u32), R7, D_FRAME(cpu), R0);
}

/* The consumer reads a firing's results once it sees the frame released, so that must come last. */
static void release_frame(struct d_code *code)
{
    d_load(code, sizeof(u32), R0, R7, D_FRAME(firings));
    d_alu(code, BPF_ADD, R0, 1);
    d_alu(code, BPF_LSH, R0, 32);
#ifdef __x86_64__
    d_store(code, WORD, R7, D_FRAME(busy), R0);
#else
    d_atomic(code, WORD, BPF_XCHG, R7, D_FRAME(busy), R0);
#endif
}

static void skip_unless_active(struct d_emitter *emitter, int label)
{
    if (!emitter->hook->kind->attach)
        return;
    d_set_data(emitter->code, R1, offsetof(struct d_state, active));
    d_load(emitter->code, sizeof(u32), R1, R1, 0);
    d_if(emitter->code, R1, BPF_JEQ, 0, label);
}

/* Keeps the offset of the site's entry, and the probe's numbers, on the stack. */
static void find_site(struct d_emitter *emitter, int end)
{
    struct d_code *code = emitter->code;
    if (emitter->hook->kind->emit_site)
        emitter->hook->kind->emit_site(emitter->compiler, emitter->hook, code, end);
    else
        d_set(code, R0, 0);
    d_if(code, R0, BPF_JGE, (s32)emitter->sites.count, end);
    d_alu(code, BPF_MUL, R0, (s32)emitter->sites.stride);
    d_set_data(code, R1, emitter->sites.offset);
    d_alu_register(code, BPF_ADD, R1, R0);
    d_load(code, WORD, R8, R1, 0);
    d_if(code, R8, BPF_JEQ, 0, end);
    d_store(code, WORD, R10, -24, R0);
}

static void fill_frame(struct d_emitter *emitter)
{
    struct d_compiler *compiler = emitter->compiler;
    const struct d_hook *hook = emitter->hook;
    struct d_code *code = emitter->code;
    d_store(code, WORD, R7, D_FRAME(probe), R8);
    d_load(code, WORD, R0, R10, -24);
    d_store(code, sizeof(u32), R7, D_FRAME(site), R0);
    d_store_constant(code, WORD, R7, D_FRAME(fault), 0);
    for (unsigned number = 0; number < D_RAW_COUNT; number++) {
        if (!(emitter->raw_used & 1U << number))
            continue;
        if (hook->kind->emit_raw)
            hook->kind->emit_raw(compiler, hook, code, number);
        else
            d_load(code, WORD, R0, R6, (s32)(number * WORD));
        d_store(code, WORD, R7, D_FRAME(raw) + (s32)(number * WORD), R0);
    }
    for (const struct d_variable *variable = compiler->variables; variable; variable = variable->next) {
        if (variable->last_user != hook || variable->storage != D_IN_FRAME)
            continue;
        bool is_string = variable->type->kind == D_STRING;
        d_zero(emitter, (s32)variable->offset, is_string ? WORD : variable->size);
        if (is_string)
            d_zero(emitter, (s32)(variable->offset + variable->size - WORD), WORD);
    }
}

struct d_code *d_emit_main(struct d_emitter *emitter, struct d_code **groups, size_t count)
{
    struct d_code *code = emitter->code = d_code_new(emitter->compiler, "dtrace");
    int end = d_label(code), release = d_label(code);
    d_move(code, R6, R1);
    find_site(emitter, end);
    claim_frame(emitter, end);
    /* Tested with the frame held, so that once the consumer has seen every frame free, nothing more can fire. */
    skip_unless_active(emitter, release);
    fill_frame(emitter);
    for (size_t i = 0; i < count; i++) {
        d_call_group(emitter, groups[i]);
        if (i + 1 < count && emitter->hook->kind != &d_end_hook) {
            d_load(code, sizeof(u32), R0, R7, D_FRAME(stop));
            d_if(code, R0, BPF_JNE, 0, release);
        }
    }
    d_place(code, release);
    release_frame(code);
    d_place(code, end);
    d_return(code);
    d_code_finish(code, D_NOWHERE);
    return code;
}
