/* The parts of the BPF recorder's user side. */
#pragma once

#include <bpf/libbpf.h>

#include "record/backend.h"
#include "record/recorder.skel.h"

/* Hooks that are attached only when some thread needs them. */
enum hook_group {
    HOOKS_CORE,
    HOOKS_RINGS,
    HOOKS_SWITCHES,
    HOOKS_FAULTS,
    HOOK_GROUPS
};

struct bpf_backend {
    struct backend base;
    struct recorder_bpf *object;
    struct hook_status *status;
    const struct record_options *options;
    bool attached[HOOK_GROUPS];
    int *links; /* descriptors: closing one detaches its hook */
    size_t link_count;
    u32 ordered_points; /* added by the orders not yet applied */
    u32 ordered_removal;
    bool settling;      /* threads were started lately, so look at them once more */
    u64 misses[3];      /* of entry, of exit, and of the rest */
    u64 lone_misses[2]; /* what the last look found of the first two */
    u64 lost_threads, privileged_execs;
};

/* bpf_hooks.c: attaches what these points need and is not yet attached. */
int bpf_hooks_attach(struct bpf_backend *backend, u32 points, struct error *error);
void bpf_hooks_detach(struct bpf_backend *backend);

/* bpf_orders.c: the operations of the same names, and the second look at threads that were running at attach. */
int bpf_orders_note(struct backend *base, int pidfd, const struct order *order, struct order *before,
                    struct error *error);
int bpf_orders_apply(struct backend *base, const struct order *everyone, struct facts *facts, struct error *error);
void bpf_orders_settle(struct bpf_backend *backend);
