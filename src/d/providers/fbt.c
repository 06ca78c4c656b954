/*
 * The entry and return of kernel functions. The first few probes use fentry, which costs least for each hit but needs a
 * program each. The rest share one kprobe program, attached all at once where the kernel can.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/io.h"
#include "base/memory.h"
#include "d/emit/assembler.h"
#include "d/providers/providers.h"
#include "kernel/features.h"
#include "kernel/load.h"

enum {
    FENTRY_LIMIT = 8,
    SINGLE_LIMIT = 200, /* of probes that are attached one at a time */
    REGISTER_ARGUMENTS = 6
};

#ifdef __x86_64__
static const u8 argument_registers[REGISTER_ARGUMENTS] = {14, 13, 12, 11, 9, 8}; /* as words of struct pt_regs */
#define RESULT_REGISTER 10
#else
static const u8 argument_registers[REGISTER_ARGUMENTS] = {0, 1, 2, 3, 4, 5};
#define RESULT_REGISTER 0
#endif

static const struct {
    const char *prefix, *reason;
} denied[] = {
    {"bpf_", "runs BPF programs"},
    {"__bpf_", "runs BPF programs"},
    {"trace_call_bpf", "runs BPF programs"},
    {"htab_", "keeps a program's own variables"},
    {"__htab_", "keeps a program's own variables"},
    {"copy_from_kernel_nofault", "reads memory for a program"},
    {"kprobe", "is part of the probe mechanism"},
    {"kretprobe", "is part of the probe mechanism"},
    {"fprobe", "is part of the probe mechanism"},
    {"rethook", "is part of the probe mechanism"},
    {"ftrace_", "is part of the probe mechanism"},
    {"__ftrace_", "is part of the probe mechanism"},
    {"migrate_disable", "is called around every program"},
    {"migrate_enable", "is called around every program"},
    {"preempt_count_", "is called around every program"},
    {"__rcu_read_", "is called around every program"},
    {"rcu_is_watching", "is called around every program"},
    {"arch_cpu_idle", "runs while RCU, on which programs rely, is not watching"},
    {"default_idle", "runs while RCU, on which programs rely, is not watching"},
};

struct function {
    const char *name, *module;
    u64 address;    /* somewhere in it; 0 if tracefs does not say */
    bool is_wanted; /* by name, and not just by a pattern */
};

struct state {
    bool is_known, has_fentry, has_kprobes, has_multi;
    struct function *functions;
    size_t count;
    unsigned enabled;
};

/* The lines are "[address ]name[ [module]]". */
static void read_functions(struct d_compiler *compiler, struct state *state, const char *text, bool has_addresses)
{
    for (char *rest = (char *)d_copy(compiler, text), *line; (line = strsep(&rest, "\n"));) {
        struct function function = {.address = has_addresses ? strtoull(line, &line, 16) : 0};
        line += strspn(line, " ");
        function.name = strsep(&line, " \t");
        function.module = line && *line++ == '[' ? strsep(&line, "]") : "vmlinux";
        if (*function.name)
            *D_APPEND(compiler, state->functions, state->count) = function;
    }
}

/* Without privilege nothing can be tried, and nothing will run; so every function that has a type is offered. */
static struct state *state_of(struct d_compiler *compiler)
{
    struct state *state = d_provider_data(compiler, "fbt", sizeof(*state));
    struct error error;
    if (state->is_known)
        return state;
    state->is_known = true;
    state->has_kprobes = load_is_permitted() && feature_require(FEATURE_KPROBES, &error) == 0;
    state->has_fentry = !load_is_permitted() || feature_require(FEATURE_FENTRY, &error) == 0;
    if (!state->has_kprobes && !state->has_fentry)
        return state;
    read_functions(compiler, state, d_tracefs_text(compiler, "available_filter_functions_addrs"), true);
    state->has_multi = state->count && d_kernel_find(compiler, "bpf_kprobe_multi_link", BTF_KIND_STRUCT);
    if (!state->count)
        read_functions(compiler, state, d_tracefs_text(compiler, "available_filter_functions"), false);
    const struct btf *btf = state->count ? NULL : d_kernel_btf(compiler);
    for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        if (btf_is_func(type))
            *D_APPEND(compiler, state->functions, state->count) =
                (struct function){btf__name_by_offset(btf, type->name_off), "vmlinux"};
    }
    return state;
}

static const char *reason_to_deny(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(denied); i++) {
        if (strncmp(name, denied[i].prefix, strlen(denied[i].prefix)) == 0)
            return denied[i].reason;
    }
    return NULL;
}

/* A part that the compiler split off, or made a variant of, may not have the function's arguments. */
static void provide(struct d_search *search)
{
    static const char *const names[] = {"entry", "return"};
    if (!d_search_allows(search, D_NAME, names[0]) && !d_search_allows(search, D_NAME, names[1]))
        return;
    struct state *state = state_of(search->compiler);
    if (state->count == 0 && d_search_is_exact(search, D_PROVIDER))
        search->excuse = "fbt needs fentry or kprobes, and this kernel allows neither (see ktrace --check)";
    for (struct function *function = state->functions; function < state->functions + state->count; function++) {
        if (!d_search_allows(search, D_FUNCTION, function->name) || strchr(function->name, '.'))
            continue;
        const char *reason = reason_to_deny(function->name);
        if (reason && d_search_is_exact(search, D_FUNCTION))
            search->excuse = d_format(search->compiler, "%s cannot be probed, as it %s", function->name, reason);
        for (u32 side = 0; side < 2 && !reason; side++) {
            struct d_probe *probe =
                d_search_offer(search, (const char *[]){"fbt", function->module, function->name, names[side]},
                               D_IDS_FBT + 2 * (function - state->functions) + side);
            function->is_wanted |= probe && d_search_is_exact(search, D_FUNCTION);
            if (probe && !probe->data) {
                probe->data = function;
                probe->number = side;
            }
        }
    }
}

static const struct btf_type *prototype_of(struct d_compiler *compiler, const struct d_probe *probe,
                                           const struct btf **btf, u32 *id)
{
    *id = d_kernel_find_anywhere(compiler, probe->fields[D_FUNCTION], BTF_KIND_FUNC, btf);
    return *id ? btf__type_by_id(*btf, btf__type_by_id(*btf, *id)->type) : NULL;
}

/* After a struct passed by value, the registers no longer match the parameters one for one. */
static size_t count_plain_parameters(struct d_compiler *compiler, const struct btf *btf,
                                     const struct btf_type *prototype)
{
    size_t count = 0;
    while (count < MINIMUM(btf_vlen(prototype), REGISTER_ARGUMENTS) &&
           d_is_scalar(d_kernel_type(compiler, btf, btf_params(prototype)[count].type)))
        count++;
    return count;
}

static void describe(struct d_compiler *compiler, struct d_probe *probe)
{
    const struct btf *btf;
    u32 id;
    const struct btf_type *prototype = prototype_of(compiler, probe, &btf, &id);
    if (!prototype)
        return;
    if (!probe->number) {
        d_describe_parameters(compiler, probe, btf, prototype, 0);
        probe->argument_count = count_plain_parameters(compiler, btf, prototype);
        return;
    }
    struct d_type *result = d_kernel_type(compiler, btf, prototype->type);
    *D_APPEND(compiler, probe->arguments, probe->argument_count) = (struct d_argument){"int64_t", .value = "arg0"};
    if (d_is_scalar(result))
        *D_APPEND(compiler, probe->arguments, probe->argument_count) =
            (struct d_argument){d_type_name(compiler, result), result, "arg1"};
}

/* In a hook for returns, `number` is not 0, and the one raw value is the result. */
static void emit_register(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, unsigned number)
{
    (void)compiler;
    d_load(code, sizeof(u64), R0, R6, (s32)sizeof(u64) * (hook->number ? RESULT_REGISTER : argument_registers[number]));
}

/* fexit's context has the result after the arguments. */
static void emit_result(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, unsigned number)
{
    (void)compiler, (void)number;
    d_load(code, sizeof(u64), R0, R6, (s32)(sizeof(u64) * (hook->number - 1)));
}

static const struct function *function_at(const struct d_hook *hook, size_t site)
{
    return hook->data ? hook->data : hook->sites[site].probe->data;
}

/* The kernel lists functions that it will not put a kprobe on: those that it forbids, and names that are not unique. */
static int attach_singly(struct d_attachment *attachment, struct error *error)
{
    const struct d_hook *hook = attachment->hook;
    struct buffer type = {0};
    buffer_read_file(&type, "/sys/bus/event_source/devices/kprobe/type", 64);
    struct perf_event_attr attributes = {
        .type = strtoul(buffer_string(&type), NULL, 10), .size = sizeof(attributes), .config = hook->number};
    const char *example = NULL;
    size_t left_out = 0;
    buffer_free(&type);
    for (size_t i = 0; i < hook->site_count; i++) {
        if (d_attachment_advance(attachment, i, hook->site_count, error) < 0)
            return -1;
        attributes.kprobe_func = (uintptr_t)function_at(hook, i)->name;
        int event = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0 && (errno == EINVAL || errno == EADDRNOTAVAIL) && !hook->data &&
            !function_at(hook, i)->is_wanted) {
            example = function_at(hook, i)->name;
            left_out++;
            continue;
        }
        if (event < 0)
            return error_system(error, "cannot put a kprobe on %s", function_at(hook, i)->name);
        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = i);
        int link = bpf_link_create(attachment->program, event, BPF_PERF_EVENT, &options);
        io_close(&event);
        if (d_attachment_keep(attachment, link, error) < 0)
            return -1;
    }
    int result = d_attachment_advance(attachment, hook->site_count, hook->site_count, error);
    if (left_out && attachment->compiler->on_notice)
        attachment->compiler->on_notice(d_format(attachment->compiler,
                                                 "left out %zu probe%s that the kernel refuses, such as %s", left_out,
                                                 left_out == 1 ? "" : "s", example));
    return result;
}

static int attach_together(struct d_attachment *attachment, struct error *error)
{
    const struct d_hook *hook = attachment->hook;
    unsigned long *addresses = memory_new(hook->site_count * sizeof(*addresses));
    u64 *cookies = memory_new(hook->site_count * sizeof(*cookies));
    for (size_t i = 0; i < hook->site_count; i++) {
        const struct symbol *symbol =
            symbol_table_at(d_kernel_symbols(attachment->compiler), function_at(hook, i)->address);
        addresses[i] = symbol ? symbol->address : function_at(hook, i)->address;
        cookies[i] = i;
    }
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = {.flags = hook->number ? BPF_F_KPROBE_MULTI_RETURN : 0,
                                 .cnt = hook->site_count,
                                 .addrs = addresses,
                                 .cookies = cookies});
    int result =
        d_attachment_keep(attachment, bpf_link_create(attachment->program, 0, BPF_TRACE_KPROBE_MULTI, &options), error);
    free(addresses);
    free(cookies);
    return result;
}

#define KPROBE_HOOK .has_kernel_stack = true, .emit_site = d_emit_cookie, .emit_raw = emit_register
#define FENTRY_HOOK .has_kernel_stack = true, .tracer_frames = 2, .attach = d_tracepoint_attach

static const struct d_hook_kind single_hook = {BPF_PROG_TYPE_KPROBE, KPROBE_HOOK, .attach = attach_singly};
static const struct d_hook_kind multiple_hook = {BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, KPROBE_HOOK,
                                                 .attach = attach_together};
static const struct d_hook_kind fentry_hook = {BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, FENTRY_HOOK};
static const struct d_hook_kind fexit_hook = {BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, FENTRY_HOOK,
                                              .emit_raw = emit_result};

/* Returns NULL if fentry cannot take the function. */
static struct d_hook *hook_with_fentry(struct d_compiler *compiler, const struct d_probe *probe)
{
    const struct btf *btf;
    u32 id;
    const struct btf_type *prototype = prototype_of(compiler, probe, &btf, &id);
    if (!prototype || count_plain_parameters(compiler, btf, prototype) != btf_vlen(prototype) ||
        d_is_bulky(d_kernel_type(compiler, btf, prototype->type)))
        return NULL;
    struct d_hook *hook =
        d_hook_obtain(compiler, probe->number ? &fexit_hook : &fentry_hook, d_probe_name(compiler, probe->fields));
    hook->btf_id = id;
    hook->btf_module = btf == compiler->kernel.btf ? NULL : probe->fields[D_MODULE];
    hook->number = btf_vlen(prototype) + 1;
    hook->raw_count = probe->number ? prototype->type != 0 : btf_vlen(prototype);
    return hook;
}

static void enable(struct d_compiler *compiler, struct d_probe *probe)
{
    struct state *state = state_of(compiler);
    bool prefers_fentry = state->has_fentry && (state->enabled < FENTRY_LIMIT || !state->has_kprobes);
    bool together = state->has_multi && state->enabled >= FENTRY_LIMIT;
    if (++state->enabled > SINGLE_LIMIT && !together && !compiler->options.slowattach) {
        compiler->refused = d_format(compiler,
                                     "this kernel attaches fbt probes one at a time, and %u would take about %u s; "
                                     "name fewer, or set -x slowattach",
                                     state->enabled, state->enabled / 10);
        return;
    }
    struct d_hook *hook = prefers_fentry ? hook_with_fentry(compiler, probe) : NULL;
    if (!hook && !state->has_kprobes) {
        compiler->refused =
            d_format(compiler, "%s needs a kprobe, which this kernel does not allow", probe->fields[D_FUNCTION]);
        return;
    }
    if (!hook) {
        hook = d_hook_obtain(
            compiler, together ? &multiple_hook : &single_hook,
            d_format(compiler, "%s%s", probe->number ? "kretprobes" : "kprobes", together ? ", all at once" : ""));
        hook->number = probe->number;
        hook->raw_count = probe->number ? 1 : REGISTER_ARGUMENTS;
    }
    if (probe->number) {
        hook->arguments[0] = "-1"; /* The offset of the return is not known. */
        hook->arguments[1] = "__raw0";
    }
    d_hook_add_site(compiler, hook, probe);
}

const struct d_provider d_fbt_provider = {"fbt", provide, describe, enable};

static const struct function *find_function(struct d_compiler *compiler, const char *name)
{
    const struct state *state = state_of(compiler);
    size_t length = strlen(name);
    for (size_t i = 0; i < state->count; i++) {
        const char *found = state->functions[i].name;
        if (strncmp(found, name, length) == 0 && (!found[length] || strncmp(found + length, ".isra", 5) == 0))
            return &state->functions[i];
    }
    return NULL;
}

bool d_fbt_offers(struct d_compiler *compiler, const char *function)
{
    return find_function(compiler, function);
}

bool d_function_is_traceable(struct d_compiler *compiler, const char *function)
{
    return state_of(compiler)->has_kprobes && find_function(compiler, function);
}

struct d_hook *d_function_hook(struct d_compiler *compiler, const char *name, const char *function)
{
    struct d_hook *hook = d_hook_obtain(compiler, &single_hook, name);
    hook->data = find_function(compiler, function);
    return hook;
}
