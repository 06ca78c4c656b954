/* Attaches the recorder's programs to whichever tracepoints this kernel has. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "kernel/load.h"
#include "record/bpf_backend.h"

static bool keep(struct bpf_backend *backend, int link)
{
    if (link >= 0)
        *ARRAY_APPEND(backend->links, backend->link_count) = link;
    return link >= 0;
}

/* `tracepoint` is NULL for a program that was loaded for a particular one. */
static bool attach(struct bpf_backend *backend, struct bpf_program *program, const char *tracepoint)
{
    return keep(backend, bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program)));
}

static bool attach_core(struct bpf_backend *backend)
{
    struct recorder_bpf *object = backend->object;
    struct bpf_program *programs[] = {
        object->progs.on_task_exit, object->progs.on_exec,  object->progs.on_fork, object->progs.on_generate,
        object->progs.on_deliver,   object->progs.on_mkdir, object->progs.on_exit, object->progs.on_enter,
    };

    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (bpf_program__autoload(programs[i]) && !attach(backend, programs[i], NULL))
            return false;
    return true;
}

static bool attach_rings(struct bpf_backend *backend)
{
    struct recorder_bpf *object = backend->object;

    /* A kernel without io_uring has nothing to record. */
    if (!attach(backend, object->progs.on_uring_create, "io_uring_create"))
        return errno == ENOENT;
    /* The kernel refuses a program that reads more arguments than the tracepoint has, which tells the two forms apart.
     */
    return (attach(backend, object->progs.on_uring_fields, "io_uring_complete") ||
            attach(backend, object->progs.on_uring_entry, "io_uring_complete")) &&
           attach(backend, object->progs.on_uring_refuse, "io_uring_req_failed") &&
           (attach(backend, object->progs.on_uring_submit, "io_uring_submit_req") ||
            attach(backend, object->progs.on_uring_submit, "io_uring_submit_sqe"));
}

static bool attach_switches(struct bpf_backend *backend)
{
    return attach(backend, backend->object->progs.on_switch, NULL);
}

static bool attach_faults(struct bpf_backend *backend)
{
    struct recorder_bpf *object = backend->object;
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(event), .config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = 1};

    if (attach(backend, object->progs.on_fault, "page_fault_user"))
        return attach(backend, object->progs.on_fault, "page_fault_kernel");
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

        if (fd < 0 && errno == ENODEV)
            continue;
        if (!keep(backend, fd) || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(object->progs.on_fault_event)) < 0)
            return false;
    }
    return true;
}

static const struct {
    u32 points;
    bool (*attach)(struct bpf_backend *backend);
    const char *what;
} groups[HOOK_GROUPS] = {
    [HOOKS_CORE] = {POINTS_ALL, attach_core, "attach to the system call and process tracepoints"},
    [HOOKS_RINGS] = {POINT_RINGS, attach_rings, "attach to io_uring's tracepoints (-t +-r leaves them out)"},
    [HOOKS_SWITCHES] = {POINT_SWITCHES, attach_switches, "attach to the scheduler's tracepoint"},
    [HOOKS_FAULTS] = {POINT_FAULTS, attach_faults, "attach to page faults"},
};

int bpf_hooks_attach(struct bpf_backend *backend, u32 points, struct error *error)
{
    if (backend->options->counting)
        points |= POINT_SWITCHES;
    for (size_t i = 0; i < HOOK_GROUPS; i++) {
        size_t before = backend->link_count;

        if (backend->attached[i] || !(points & groups[i].points))
            continue;
        backend->attached[i] = groups[i].attach(backend);
        if (backend->attached[i])
            continue;
        while (backend->link_count > before)
            io_close(&backend->links[--backend->link_count]);
        return load_explain(error, errno, groups[i].what);
    }
    return 0;
}

void bpf_hooks_detach(struct bpf_backend *backend)
{
    while (backend->link_count > 0)
        io_close(&backend->links[--backend->link_count]);
}
