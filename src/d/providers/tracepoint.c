/* Hooks on raw tracepoints, which most providers are made of. */
#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "d/providers/providers.h"
#include "d/runtime/shared.h"

int d_tracepoint_attach(struct d_attachment *attachment, struct error *error)
{
    return d_attachment_keep(attachment, bpf_raw_tracepoint_open(attachment->hook->data, attachment->program), error);
}

static const struct d_hook_kind tracepoint_hook = {
    BPF_PROG_TYPE_RAW_TRACEPOINT,
    .has_kernel_stack = true,
    .tracer_frames = 3,
    .attach = d_tracepoint_attach,
};

/* Each tracepoint has a typedef of a pointer to its handler. */
const struct btf_type *d_tracepoint_prototype(struct d_compiler *compiler, const char *tracepoint,
                                              const struct btf **btf)
{
    u32 id = d_kernel_find_anywhere(compiler, d_format(compiler, "btf_trace_%s", tracepoint), BTF_KIND_TYPEDEF, btf);
    return id ? btf__type_by_id(*btf, btf__type_by_id(*btf, btf__type_by_id(*btf, id)->type)->type) : NULL;
}

struct d_hook *d_tracepoint_hook(struct d_compiler *compiler, const char *name, const char *tracepoint)
{
    const struct btf *btf;
    const struct btf_type *prototype = d_tracepoint_prototype(compiler, tracepoint, &btf);
    struct d_hook *hook = d_hook_obtain(compiler, &tracepoint_hook, name);
    hook->data = tracepoint;
    hook->raw_count = prototype ? MINIMUM(btf_vlen(prototype) - 1, D_RAW_COUNT) : 0;
    return hook;
}

void d_describe_parameters(struct d_compiler *compiler, struct d_probe *probe, const struct btf *btf,
                           const struct btf_type *prototype, unsigned first)
{
    for (unsigned i = first; i < btf_vlen(prototype) && btf_params(prototype)[i].type; i++) {
        struct d_type *type = d_kernel_type(compiler, btf, btf_params(prototype)[i].type);
        *D_APPEND(compiler, probe->arguments, probe->argument_count) =
            (struct d_argument){d_type_name(compiler, type), type, .raw = i - first};
    }
}
