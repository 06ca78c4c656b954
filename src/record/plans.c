#include "record/plans.h"

#include <ktrace/utrace.h>
#include <unistd.h>

#include "abi/native.h"
#include "kernel/load.h"

struct timing {
    bool at_entry, at_exit, repeatable;
};

static struct timing capture_timing(const struct capture *capture, bool offered)
{
    bool written = capture->type == BLOB_DATA_WRITTEN;

    switch (capture->method) {
    case CAPTURE_DATA:
        return (struct timing){written && offered, !(written && offered), true};
    case CAPTURE_IOVEC:
        return (struct timing){true, !(written && offered), true};
    case CAPTURE_MSGHDR:
        return (struct timing){true, !(written && offered), written};
    case CAPTURE_MMSGHDR:
        return (struct timing){!written, true, false};
    case CAPTURE_FRAME:
        return (struct timing){true, false, false};
    case CAPTURE_SOCKLEN:
        return (struct timing){true, true, false};
    default:
        return (struct timing){capture->when & AT_ENTRY, capture->when & ~AT_ENTRY, capture->when == AT_ENTRY};
    }
}

/*
 * Walking up the tree costs as much as an open, so it is done only for those who asked about descriptors. But a chdir,
 * whose capture has no size, is rare, and without its real path no later ".." could be resolved.
 */
static bool is_unwanted(const struct capture *capture, const struct record_options *options)
{
    return capture->type == BLOB_REAL_PATH && !options->always && (capture->size || !(options->points & POINT_PATHS));
}

static void finish_entry(struct plan_entry *entry, const struct record_options *options)
{
    const struct call_plan *plan = &entry->plan;
    const struct capture *first = &plan->captures[0];

    if (plan->capture_count && is_unwanted(&plan->captures[plan->capture_count - 1], options))
        entry->plan.capture_count--;

    for (u32 i = 0; i < plan->capture_count && i < PLAN_CAPTURES; i++) {
        struct timing timing = capture_timing(&plan->captures[i], options->live);

        entry->at_entry |= timing.at_entry ? 1U << i : 0;
        entry->at_exit |= timing.at_exit ? 1U << i : 0;
        entry->repeatable |= timing.repeatable ? 1U << i : 0;
    }
    entry->plain_data = plan->capture_count == 1 && first->method == CAPTURE_DATA && first->arg == 1 &&
                        first->size == 0 && !entry->at_entry && !(plan->flags & PLAN_PACKED_ARGS);
}

static enum plan_mode mode_of(const struct record_options *options, enum abi_id abi, u32 number)
{
    if (options->always && call_set_has_number(options->always, abi, number))
        return MODE_ALWAYS;
    return !options->calls || call_set_has_number(options->calls, abi, number) ? MODE_FILTERED : MODE_SKIPPED;
}

static int add_variants(struct plan_entry *plans, u32 index, enum abi_id abi, const struct record_options *options)
{
    struct plan_entry variant = {.mode = plans[index].mode, .variant_of = (u16)(index + 1)};

    for (size_t i = 0; abi_plan_variant(abi, index % ABI_CALL_LIMIT, i, &variant.selector, &variant.plan); i++) {
        struct plan_entry *slot = &plans[plan_variant_home(index, variant.selector)], *end = slot + VARIANT_PROBES;

        while (slot < end && slot->variant_of)
            slot++;
        if (slot == end)
            return -1;
        *slot = variant;
        slot->plan.flags |= plans[index].plan.flags & PLAN_UTRACE;
        finish_entry(slot, options);
    }
    return 0;
}

int plans_build(struct plan_entry plans[PLAN_COUNT], const struct record_options *options, struct error *error)
{
    for (u32 index = 0; index <= PLAN_UNKNOWN; index++) {
        enum abi_id abi = index < ABI_CALL_LIMIT ? ARCH_NATIVE_ABI : ARCH_COMPAT_ABI;
        u32 number = index % ABI_CALL_LIMIT;

        if (index == PLAN_UNKNOWN || !abi) {
            plans[index] = (struct plan_entry){.mode = mode_of(options, ARCH_NATIVE_ABI, ABI_CALL_LIMIT),
                                               .plan.argument_count = 6};
            continue;
        }
        abi_plan(abi, number, &plans[index].plan);
        plans[index].mode = mode_of(options, abi, number);
        finish_entry(&plans[index], options);
        if (add_variants(plans, index, abi, options) < 0)
            return error_set(error, "the call table has too many variants: raise VARIANT_BITS");
    }
    return 0;
}

_Static_assert(UTRACE_OPTION == UTRACE_PRCTL_OPTION, "the hooks know utrace's call");
_Static_assert(UTRACE_LABEL_LIMIT == UTRACE_MAX_LABEL, "the hooks keep a whole label");
_Static_assert(UTRACE_DATA_LIMIT == UTRACE_MAX_LENGTH, "the hooks keep all the data");

struct hook_settings plans_settings(const struct record_options *options)
{
    return (struct hook_settings){
        .io_bytes = options->io_bytes,
        .vector_bytes = MAXIMUM(options->io_bytes, options->vector_bytes),
        .slower_than = options->slower_than,
        .pid_namespace = load_pid_namespace(),
        .failed_only = options->failed_only,
        .offered = options->live,
        .counting = options->counting,
        .by_cgroup = options->cgroup,
        .unprivileged = geteuid() != 0 || options->guarded,
        .attaching = options->attaching,
        .stacks = options->stacks,
    };
}
