/* The user side of hooks/attach.bpf.h. */
#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "kernel/load.h"
#include "record/bpf_backend.h"
#include "record/proc.h"

/* A process that makes threads without pause never settles; by then the fork hook is following them. */
#define PATIENT_PASSES 4
#define PASS_LIMIT 8

int bpf_orders_note(struct backend *base, int pidfd, const struct order *order, struct order *before,
                    struct error *error)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;
    struct recorder_bpf *object = backend->object;
    struct order next = *order;
    struct traced first;

    *before = (struct order){0};
    if (bpf_map_lookup_elem(bpf_map__fd(object->maps.threads), &pidfd, &first) == 0)
        *before = (struct order){.add = first.points, .follow = first.points && first.follow};
    if (!order->add && !order->remove)
        return 0;
    if (order->add && !before->add && !backend->options->attaching)
        return error_set(error, "the trace of a launched command cannot take on other processes: name another file");
    next.generation = backend->status->generation + 1;
    if (bpf_map_update_elem(bpf_map__fd(object->maps.orders), &pidfd, &next, BPF_ANY) < 0 && errno != ENOENT)
        return error_system(error, "cannot mark the process");
    backend->ordered_points |= order->add;
    backend->ordered_removal |= order->remove;
    return 0;
}

/* Runs an iterator over every task, and appends its output. */
static int iterate(struct bpf_program *program, struct buffer *out, struct error *error)
{
    int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, NULL);
    int fd = link < 0 ? -1 : bpf_iter_create(link);
    ssize_t got = -1;

    while (fd >= 0 && (got = read(fd, buffer_reserve(out, 64 * KIB), 64 * KIB)) != 0) {
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            break;
        out->length += MAXIMUM(got, 0);
    }
    io_close(&fd);
    io_close(&link);
    return got < 0 ? load_explain(error, errno, "walk the tasks") : 0;
}

static void read_reports(const struct buffer *reports, struct facts *facts)
{
    const char *at = reports->data, *end = at + reports->length;
    struct record_task task;

    while (at && end - at > (ptrdiff_t)sizeof(task)) {
        const char *stack = at + sizeof(task);

        memcpy(&task, at, sizeof(task));
        for (at = stack; at < end && *at;)
            at += strnlen(at, end - at) + 1;
        facts_gather_thread(facts, task.record.pid, task.record.tid, stack, MINIMUM(at, end) - stack);
        at++;
    }
}

/* A ring's later completions are not charged to a process that is traced no more. */
static void forget_submitters(struct bpf_backend *backend)
{
    int map = bpf_map__fd(backend->object->maps.submitters), threads = bpf_map__fd(backend->object->maps.threads);
    u64 key, *previous = NULL;
    struct submitter who;
    struct traced first;

    for (; bpf_map_get_next_key(map, previous, &key) == 0; previous = &key) {
        if (bpf_map_lookup_elem(map, &key, &who) < 0 || !who.pid)
            continue;
        int pidfd = proc_open_pidfd(who.pid);
        if (bpf_map_lookup_elem(threads, &pidfd, &first) < 0 || !(first.points & POINT_RINGS)) {
            who.pid = who.tid = 0;
            bpf_map_update_elem(map, &key, &who, BPF_EXIST);
        }
        io_close(&pidfd);
    }
}

int bpf_orders_apply(struct backend *base, const struct order *everyone, struct facts *facts, struct error *error)
{
    struct bpf_backend *backend = (struct bpf_backend *)base;
    struct hook_status *status = backend->status;
    struct buffer reports = {0};
    int result = bpf_hooks_attach(backend, backend->ordered_points | everyone->add, error);

    status->everyone = *everyone;
    status->everyone.generation = ++status->generation;
    if (backend->options->cgroup)
        status->cgroup_points = (status->cgroup_points | everyone->add) & ~everyone->remove;
    status->unsettled = 1;
    for (int pass = 0; result == 0 && status->unsettled && pass < PASS_LIMIT; pass++) {
        status->unsettled = status->points = reports.length = 0;
        status->impatient = pass >= PATIENT_PASSES;
        result = iterate(backend->object->progs.apply_orders, &reports, error);
        read_reports(&reports, facts);
        if (result == 0 && reports.length)
            result = iterate(backend->object->progs.start_threads, &reports, error);
        backend->settling |= reports.length > 0;
    }
    if ((backend->ordered_removal | everyone->remove) & POINT_RINGS)
        forget_submitters(backend);
    backend->ordered_points = backend->ordered_removal = 0;
    buffer_free(&reports);
    return result;
}

void bpf_orders_settle(struct bpf_backend *backend)
{
    struct buffer nothing = {0};
    struct error ignored;

    backend->settling = false;
    iterate(backend->object->progs.start_threads, &nothing, &ignored);
    buffer_free(&nothing);
}
