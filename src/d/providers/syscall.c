/*
 * System calls, from the two tracepoints that all of them pass. A site's key is the call's number. On x86-64 the calls
 * of 32-bit programs fire the probes of the same names; those that only they have are in the module i386.
 */
#include <bpf/btf.h>

#include "abi/call.h"
#include "d/emit/assembler.h"
#include "d/providers/providers.h"

enum {
    WORD = sizeof(u64)
};

#ifdef __x86_64__
static const enum abi_id abis[] = {ABI_X86_64, ABI_I386};
static const char *const registers[][ABI_ARGUMENT_LIMIT] = {{"di", "si", "dx", "r10", "r8", "r9"},
                                                            {"bx", "cx", "dx", "si", "di", "bp"}};
#define NUMBER_REGISTER "orig_ax"
#define COMPAT_MEMBER "status"
#define COMPAT_BIT 0x2 /* TS_COMPAT */
#else
static const enum abi_id abis[] = {ABI_ARM64};
#define NUMBER_REGISTER "syscallno"
#define COMPAT_MEMBER "flags"
#define COMPAT_BIT (1 << 22) /* TIF_32BIT */
#endif

static void provide(struct d_search *search)
{
    static const char *const names[] = {"entry", "return"};
    for (u32 index = 0; index < COUNT_OF(abis) * ABI_CALL_LIMIT; index++) {
        if (index == 0 && !d_search_allows(search, D_NAME, names[0]) && !d_search_allows(search, D_NAME, names[1]))
            return;
        bool native = index < ABI_CALL_LIMIT;
        const struct abi_call *call = abi_call(abis[index / ABI_CALL_LIMIT], index % ABI_CALL_LIMIT);
        if (!call || !d_search_allows(search, D_FUNCTION, call->name) ||
            (!native && abi_call_named(abis[0], call->name)))
            continue;
        for (u32 side = 0; side < 2; side++) {
            const char *fields[] = {"syscall", native ? "vmlinux" : abi_name(call->abi), call->name, names[side]};
            struct d_probe *probe = d_search_offer(search, fields, D_IDS_SYSCALL + 2 * index + side);
            if (probe) {
                probe->data = call;
                probe->number = side;
            }
        }
    }
}

static void describe(struct d_compiler *compiler, struct d_probe *probe)
{
    const struct abi_call *call = probe->data;
    for (unsigned i = 0; i < (probe->number ? 2 : call->slot_count); i++)
        *D_APPEND(compiler, probe->arguments, probe->argument_count) =
            (struct d_argument){"int64_t", .raw = probe->number ? 0 : i};
}

static s32 offset_in(struct d_compiler *compiler, const char *type, const char *member)
{
    s64 offset = d_kernel_offset(compiler, type, member);
    if (offset < 0)
        d_fail(compiler, D_NOWHERE, "D_TYPE_MEMBER", "this kernel does not describe %s in struct %s", member, type);
    return (s32)offset;
}

/* Jumps if the current call is a 32-bit program's. A task starts with its thread_info. Uses R0 to R5. */
static void if_compatible(struct d_compiler *compiler, struct d_code *code, int label)
{
    d_helper(code, BPF_FUNC_get_current_task_btf);
    d_load(code, sizeof(u32), R1, R0, offset_in(compiler, "thread_info", COMPAT_MEMBER));
    d_if(code, R1, BPF_JSET, COMPAT_BIT, label);
}

/* The context is the registers, and then the number on entry or the result on return. */
static void emit_site(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, int none)
{
    int compatible = d_label(code), known = d_label(code);
    if (hook->number) {
        d_load(code, WORD, R8, R6, 0);
        d_load(code, sizeof(u32), R8, R8, offset_in(compiler, "pt_regs", NUMBER_REGISTER));
    } else {
        d_load(code, WORD, R8, R6, WORD);
    }
    d_if(code, R8, BPF_JGE, ABI_CALL_LIMIT, none);
    if_compatible(compiler, code, compatible);
    d_goto(code, known);
    d_place(code, compatible);
    d_alu(code, BPF_ADD, R8, ABI_CALL_LIMIT);
    d_place(code, known);
    d_move(code, R0, R8);
}

static void emit_raw(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, unsigned number)
{
    if (hook->number) {
        d_load(code, WORD, R0, R6, WORD);
        return;
    }
#ifdef __x86_64__
    int compatible = d_label(code), known = d_label(code);
    if_compatible(compiler, code, compatible);
    d_load(code, WORD, R0, R6, 0);
    d_load(code, WORD, R0, R0, offset_in(compiler, "pt_regs", registers[0][number]));
    d_goto(code, known);
    d_place(code, compatible);
    d_load(code, WORD, R0, R6, 0);
    d_load(code, sizeof(u32), R0, R0, offset_in(compiler, "pt_regs", registers[1][number]));
    d_place(code, known);
#else
    d_load(code, WORD, R0, R6, 0);
    d_load(code, WORD, R0, R0, offset_in(compiler, "pt_regs", "regs") + (s32)(number * WORD));
#endif
}

static const struct d_hook_kind syscall_hook = {
    BPF_PROG_TYPE_TRACING,  BPF_TRACE_RAW_TP,     .has_kernel_stack = true,      .tracer_frames = 3,
    .emit_site = emit_site, .emit_raw = emit_raw, .attach = d_tracepoint_attach,
};

static void enable(struct d_compiler *compiler, struct d_probe *probe)
{
    bool returns = probe->number;
    struct d_hook *hook = d_hook_obtain(compiler, &syscall_hook, returns ? "sys_exit" : "sys_enter");
    if (hook->site_count == 0) {
        hook->btf_id = d_kernel_find(compiler, d_format(compiler, "btf_trace_%s", hook->name), BTF_KIND_TYPEDEF);
        if (!hook->btf_id)
            compiler->refused = "this kernel has no system call tracepoints, or no BTF to describe them";
        hook->number = returns;
        hook->raw_count = returns ? 1 : ABI_ARGUMENT_LIMIT;
        hook->arguments[1] = returns ? "__raw0" : NULL;
        hook->error_number = returns ? "__raw0 < 0 && __raw0 > -4096 ? -__raw0 : 0" : NULL;
    }
    for (size_t i = 0; i < COUNT_OF(abis); i++) {
        const struct abi_call *call = abi_call_named(abis[i], probe->fields[D_FUNCTION]);
        if (call && call->index < ABI_CALL_LIMIT)
            d_hook_add_site(compiler, hook, probe)->key = i * ABI_CALL_LIMIT + call->number;
    }
}

const struct d_provider d_syscall_provider = {"syscall", provide, describe, enable};
