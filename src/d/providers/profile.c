/* profile-N fires on every CPU and tick-N on one, from perf's CPU clock. Naming a rate creates its probe. */
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bpf/libbpf.h>

#include "d/emit/assembler.h"
#include "d/providers/providers.h"

#define SHORTEST_PERIOD (200 * MICROSECOND)

enum {
#ifdef __x86_64__
    PROGRAM_COUNTER = 16 * sizeof(u64) /* in the registers that the context starts with */
#else
    PROGRAM_COUNTER = 32 * sizeof(u64)
#endif
};

static const char *const listed[] = {
    "profile-97", "profile-199", "profile-499", "profile-997", "profile-1999", "profile-4001", "profile-4999",
    "tick-1",     "tick-10",     "tick-100",    "tick-500",    "tick-1000",    "tick-5000",
};

static bool period_of(const char *name, u64 *period)
{
    return (strncmp(name, "profile-", 8) == 0 || strncmp(name, "tick-", 5) == 0) &&
           d_options_parse_rate(strchr(name, '-') + 1, period);
}

static void provide(struct d_search *search)
{
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        d_search_offer(search, (const char *[]){"profile", "", "", listed[i]}, D_IDS_PROFILE + i);

    const char *name = search->description->fields[D_NAME];
    u64 period;
    if (search->count || !period_of(name, &period))
        return;
    u32 *created = d_provider_data(search->compiler, "profile", sizeof(*created));
    u32 id = D_IDS_PROFILE + COUNT_OF(listed) + *created;
    if (period < SHORTEST_PERIOD || id >= D_IDS_SYSCALL) {
        search->excuse = id < D_IDS_SYSCALL ? "the fastest rate is 5000hz, or 200us" : "there are too many rates";
        return;
    }
    const struct d_probe *probe = d_search_offer(search, (const char *[]){"profile", "", "", name}, id);
    *created += probe && probe->id == id;
}

static void emit_raw(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, unsigned number)
{
    (void)compiler, (void)hook, (void)number;
    d_load(code, sizeof(u64), R0, R6, PROGRAM_COUNTER);
}

static int open_clock(struct d_attachment *attachment, int cpu, struct error *error)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = attachment->hook->data ? *(const u64 *)attachment->hook->data : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = attachment->hook->number,
        .disabled = true,
    };
    int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 && errno == ENODEV) /* The CPU is offline. */
        return 0;
    if (d_attachment_keep(attachment, event, error) < 0)
        return -1;
    if (ioctl(event, PERF_EVENT_IOC_SET_BPF, attachment->program) < 0)
        return error_system(error, "cannot attach to %s", attachment->hook->name);
    return 0;
}

static int attach(struct d_attachment *attachment, struct error *error)
{
    bool on_one = attachment->hook->kind->is_rare;
    u64 only = attachment->compiler->options.cpu;
    for (int cpu = 0; cpu < libbpf_num_possible_cpus() && !(on_one && attachment->count); cpu++) {
        if ((only == D_ANY_CPU || only == (u64)cpu) && open_clock(attachment, cpu, error) < 0)
            return -1;
    }
    return attachment->count ? 0
                             : error_set(error, "cannot attach to %s: no such CPU is online", attachment->hook->name);
}

static int start(struct d_attachment *attachment, struct error *error)
{
    for (size_t i = 0; i < attachment->count; i++) {
        if (ioctl(attachment->descriptors[i], PERF_EVENT_IOC_ENABLE, 0) < 0)
            return error_system(error, "cannot start %s", attachment->hook->name);
    }
    return 0;
}

static const struct d_hook_kind profile_hook = {
    BPF_PROG_TYPE_PERF_EVENT, .has_kernel_stack = true, .emit_raw = emit_raw, .attach = attach, .start = start,
};

static const struct d_hook_kind tick_hook = {
    BPF_PROG_TYPE_PERF_EVENT, .has_kernel_stack = true, .is_rare = true,
    .emit_raw = emit_raw,     .attach = attach,         .start = start,
};

struct d_hook *d_software_event_hook(struct d_compiler *compiler, const char *name, u64 event)
{
    struct d_hook *hook = d_hook_obtain(compiler, &profile_hook, name);
    hook->data = memcpy(D_NEW(compiler, u64), &event, sizeof(event));
    hook->number = 1;
    return hook;
}

/* The kernel's addresses are the negative ones. */
static void enable(struct d_compiler *compiler, struct d_probe *probe)
{
    const char *name = probe->fields[D_NAME];
    struct d_hook *hook = d_hook_obtain(compiler, name[0] == 't' ? &tick_hook : &profile_hook, name);
    period_of(name, &hook->number);
    hook->raw_count = 1;
    hook->arguments[0] = "__raw0 < 0 ? __raw0 : 0";
    hook->arguments[1] = "__raw0 < 0 ? 0 : __raw0";
    d_hook_add_site(compiler, hook, probe);
}

const struct d_provider d_profile_provider = {"profile", provide, NULL, enable};
