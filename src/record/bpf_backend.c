/* Loads the in-kernel recorder and watches over it. */
#include "record/bpf_backend.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "kernel/cgroup.h"
#include "kernel/load.h"
#include "kernel/parallel_load.h"
#include "record/plans.h"

static int launch(struct backend *base, int pidfd, const struct order *order, struct error *error)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;
    struct traced thread = {.traced = 1,
                            .points = order->add,
                            .follow = order->follow,
                            .phase = PHASE_WAITING,
                            .launching = true,
                            .mark = MARK_ANY + 1};

    if (bpf_hooks_attach(backend, order->add, error) < 0)
        return -1;
    __atomic_add_fetch(&backend->status->live, 1, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&backend->status->marks[MARK_ANY], 1, __ATOMIC_SEQ_CST);
    backend->status->points = order->add;
    if (bpf_map_update_elem(bpf_map__fd(backend->object->maps.threads), &pidfd, &thread, BPF_ANY) == 0)
        return 0;
    __atomic_sub_fetch(&backend->status->live, 1, __ATOMIC_SEQ_CST);
    __atomic_sub_fetch(&backend->status->marks[MARK_ANY], 1, __ATOMIC_SEQ_CST);
    return error_system(error, "cannot mark the command for tracing");
}

static u64 increase(u64 *known, u64 now)
{
    u64 more = now - *known;

    *known = now;
    return more;
}

/*
 * The kernel skips a program that is already running on the CPU, as one that was preempted is. A skipped entry is
 * rebuilt at exit and a skipped exit is counted at the next entry, so a call goes unseen only if both were skipped.
 */
static u64 count_skipped(struct bpf_backend *backend)
{
    struct recorder_bpf *object = backend->object;
    u64 entries = increase(&backend->misses[0], load_misses(object->progs.on_enter));
    u64 exits = increase(&backend->misses[1], load_misses(object->progs.on_exit));
    u64 both =
        MAXIMUM(MINIMUM(entries + backend->lone_misses[0], exits), MINIMUM(entries, exits + backend->lone_misses[1]));
    u64 others = 0;
    struct bpf_program *program;

    backend->lone_misses[0] = entries - MINIMUM(entries, both);
    backend->lone_misses[1] = exits - MINIMUM(exits, both);
    bpf_object__for_each_program(program, object->obj)
    {
        if (program != object->progs.on_enter && program != object->progs.on_exit)
            others += load_misses(program);
    }
    return 2 * both + increase(&backend->misses[2], others);
}

static void look(struct backend *base, struct backend_news *news)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;

    if (backend->settling)
        bpf_orders_settle(backend);
    news->skipped = count_skipped(backend);
    news->lost_threads = increase(&backend->lost_threads, backend->status->lost_threads);
    if (increase(&backend->privileged_execs, backend->status->privileged_execs))
        snprintf(news->warning, sizeof(news->warning),
                 "a process ran a set-id or unreadable program, and is traced no further: only a trace that is root's "
                 "may show one");
}

static bool is_needed(struct backend *base)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;
    const struct hook_status *status = backend->status;

    if (status->cgroup_points)
        return backend->options->wait || cgroup_id(backend->options->cgroup) == status->cgroup_ids[0];
    return __atomic_load_n(&status->live, __ATOMIC_ACQUIRE) > 0;
}

static u32 points(struct backend *base)
{
    const struct hook_status *status = ((struct bpf_backend *)base)->status;

    return status->points | status->cgroup_points;
}

static void totals(struct backend *base, struct call_total *sums)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;
    int cpus = libbpf_num_possible_cpus();
    struct call_total *each = memory_new(cpus * sizeof(*each));

    for (u32 index = 0; index <= PLAN_UNKNOWN; index++) {
        if (bpf_map_lookup_elem(bpf_map__fd(backend->object->maps.totals), &index, each) < 0)
            continue;
        for (int cpu = 0; cpu < cpus; cpu++) {
            sums[index].calls += each[cpu].calls;
            sums[index].errors += each[cpu].errors;
            sums[index].wall_time += each[cpu].wall_time;
            sums[index].cpu_time += each[cpu].cpu_time;
        }
    }
    free(each);
}

static void halt(struct backend *base)
{
    bpf_hooks_detach((struct bpf_backend *)base);
    /* A program that was running when it was detached still finishes. */
    for (int patience = 1000; patience > 0 && ring_set_is_busy(base->rings); patience--)
        usleep(1000);
}

static void close_backend(struct backend *base)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;

    bpf_hooks_detach(backend);
    ring_set_close(base->rings);
    recorder_bpf__destroy(backend->object);
    free(backend->links);
    free(backend);
}

static const struct backend_operations operations = {
    .launch = launch,
    .order = bpf_orders_note,
    .apply = bpf_orders_apply,
    .look = look,
    .is_needed = is_needed,
    .points = points,
    .totals = totals,
    .halt = halt,
    .close = close_backend,
};

/* Tells the hooks the cgroup's id or, to wait for it, a folder above it that exists and the names below that. */
static int aim_at_cgroup(struct bpf_backend *backend, struct error *error)
{
    const char *path = backend->options->cgroup;
    struct hook_status *status = backend->status;
    char *folder = memory_string(path);
    const char *names[CGROUP_MISSING_LIMIT];
    u32 depth = 0;

    /* Any of the folders may be removed and made again, so start from as high as there is room for. */
    while (backend->options->wait && depth < CGROUP_MISSING_LIMIT && !cgroup_is_top(folder)) {
        char *slash = strrchr(folder, '/');

        *slash = '\0';
        names[depth++] = slash + 1;
    }
    status->cgroup_ids[0] = cgroup_id(folder);
    for (u32 level = 0; level < depth; level++)
        snprintf(status->cgroup_names[level], sizeof(status->cgroup_names[0]), "%s", names[depth - 1 - level]);
    status->cgroup_depth = depth;

    int result = status->cgroup_ids[0] ? bpf_hooks_attach(backend, POINT_CALLS, error)
                                       : error_set(error, "no such cgroup: %s", folder);
    for (u32 level = 1; result == 0 && level <= depth; level++) {
        u64 unknown = 0;

        folder[strlen(folder)] = '/';
        __atomic_compare_exchange_n(&status->cgroup_ids[level], &unknown, cgroup_id(folder), false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
    }
    free(folder);
    return result;
}

static int load_skeleton(void *object)
{
    return recorder_bpf__load(object);
}

static int load(struct bpf_backend *backend, u64 size, struct error *error)
{
    const struct record_options *options = backend->options;
    LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = parallel_load_prepare());
    struct recorder_bpf *object = backend->object = recorder_bpf__open_opts(&opening);
    struct ring_geometry geometry;

    if (!object)
        return load_explain(error, errno, "open the recorder");
    bpf_program__set_autoload(object->progs.start_threads, options->attaching);
    bpf_program__set_autoload(object->progs.on_mkdir, options->wait);
    bpf_map__set_max_entries(object->maps.totals, options->counting ? PLAN_UNKNOWN + 1 : 1);
    if (ring_set_configure(object->maps.rings, size, &geometry, error) < 0)
        return -1;
    object->rodata->ring_geometry = geometry;
    object->rodata->settings = plans_settings(options);
    if (parallel_load(object->obj, object->maps.rings, load_skeleton, object) < 0)
        return load_explain(error, errno, "load the recorder");
    return 0;
}

static int prepare(struct bpf_backend *backend, struct error *error)
{
    const struct record_options *options = backend->options;
    u64 size = options->buffer_size ? options->buffer_size : ring_set_default_size() * (options->stacks ? 4 : 1);

    if (load_prepare(error) < 0)
        return -1;
    if (load(backend, size, error) < 0)
        return -1;
    struct recorder_bpf *object = backend->object;
    backend->status = &object->bss->status;
    backend->status->collector = getpid();
    backend->status->viewer = options->live ? getppid() : 0;
    backend->base.rings = ring_set_open(object->maps.rings, object->maps.doorbell, size, error);
    if (!backend->base.rings || plans_build(object->bss->plans, options, error) < 0)
        return -1;
    backend->base.doorbell = ring_set_fd(backend->base.rings);
    return options->cgroup ? aim_at_cgroup(backend, error) : 0;
}

struct backend *bpf_backend_open(const struct record_options *options, struct error *error)
{
    struct bpf_backend *backend = memory_new(sizeof(*backend));

    backend->base =
        (struct backend){.operations = &operations, .name = "bpf", .possible_points = POINTS_ALL, .in_kernel = true};
    backend->options = options;
    if (prepare(backend, error) == 0)
        return &backend->base;
    close_backend(&backend->base);
    return NULL;
}
