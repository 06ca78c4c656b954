#include "flight/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "flight/maskset.h"
#include "flight/rule.h"

#define HOOK_PREFIX "hook-"

struct change {
    const struct flight_control *control;
    const struct maskset *maskset;
    struct error *error;
};

static bool is_needed(const struct change *change, const char *hook)
{
    for (size_t id = 0; id < EVENT_LIMIT; id++)
        if (change->maskset->events[id] && catalog_lists_hook(catalog[id].hooks, hook))
            return true;
    for (u32 i = 0; i < change->control->rule_count; i++)
        if (catalog_lists_hook(rule_hooks(&change->control->rules[i]), hook))
            return true;
    return false;
}

/* A hook has one link, or one for each CPU. Closes `link`, which is negative if making it failed. */
static int pin_link(int link, const char *hook, int number)
{
    int result = link < 0 ? -1 : bpf_obj_pin(link, pin_path("link-%s-%d", hook, number));

    io_close(&link);
    return result < 0 && errno != EEXIST ? -1 : 0;
}

static int attach_perf_fault(int program)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = PERF_COUNT_SW_PAGE_FAULTS,
                                         .sample_period = 1};
    int result = 0;

    for (int cpu = 0; result == 0 && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        if (access(pin_path("link-%s-%d", HOOK_PERF_FAULT, cpu), F_OK) == 0)
            continue;
        int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0 && errno == ENODEV) /* it is offline */
            continue;
        result = event < 0 ? -1 : pin_link(bpf_link_create(program, event, BPF_PERF_EVENT, NULL), HOOK_PERF_FAULT, cpu);
        io_close(&event);
    }
    return result;
}

static int attach_tracepoint(int program, const char *hook)
{
    struct bpf_prog_info info = {0};

    if (access(pin_path("link-%s-0", hook), F_OK) == 0)
        return 0;
    if (bpf_obj_get_info_by_fd(program, &info, &(u32){sizeof(info)}) < 0)
        return -1;
    return pin_link(bpf_raw_tracepoint_open(info.type == BPF_PROG_TYPE_TRACING ? NULL : hook, program), hook, 0);
}

static int attach_if_needed(const char *hook, void *context)
{
    struct change *change = context;

    if (!is_needed(change, hook))
        return 0;
    int program = bpf_obj_get(pin_path(HOOK_PREFIX "%s", hook)), result = program;
    if (program >= 0)
        result = strcmp(hook, HOOK_PERF_FAULT) == 0 ? attach_perf_fault(program) : attach_tracepoint(program, hook);
    io_close(&program);
    return result < 0 ? error_system(change->error, "cannot attach to %s", hook) : 0;
}

static int detach_unless_needed(const char *link, void *change)
{
    char hook[NAME_MAX + 1];
    const char *number = strrchr(link, '-');

    snprintf(hook, sizeof(hook), "%.*s", number ? (int)(number - link) : 0, link);
    if (!is_needed(change, hook))
        unlink(pin_path("link-%s", link));
    return 0;
}

static void note_maskset(struct flight *flight)
{
    const struct flight_control *control = flight->control;
    struct buffer keys = {0}, frame = {0};
    u8 recorded[EVENT_LIMIT];

    for (size_t id = 0; id < EVENT_LIMIT; id++)
        recorded[id] = control->maskset.events[id] && control->available[id];
    trace_info_add(&keys, "maskset", "%s", control->maskset.name);
    buffer_text(&keys, "events=");
    catalog_list(&keys, recorded, 1);
    buffer_char(&keys, '\0');
    note_compress(&frame, &keys);
    note_store(flight->pages, control->note_pages, control->id, NOTE_MASKSET, &frame);
    buffer_free(&keys);
    buffer_free(&frame);
}

int hooks_switch(struct flight *flight, const struct maskset *maskset, struct error *error)
{
    struct flight_control *control = flight->control;
    struct maskset wanted = *maskset;
    struct change change = {control, &wanted, error};

    if (flight_is_stopped(flight))
        return error_set(error, "it is being stopped");
    int result = flight_map_pages(flight, error) < 0 ? -1 : pins_each(HOOK_PREFIX, attach_if_needed, &change);
    bool first = !control->start_time;

    /* To a reader, a maskset's event after any other means a change. So the first is told before it takes effect. */
    if (result == 0 && first)
        result = flight_command(flight, COMMAND_MASKSET, (size_t)wanted.name, 0, error);
    if (result == 0) {
        /* Byte by byte: an event that both masksets have is never off. */
        for (size_t id = 0; id < EVENT_LIMIT; id++)
            __atomic_store_n(&control->maskset.events[id], wanted.events[id], __ATOMIC_RELAXED);
        memcpy(control->maskset.name, wanted.name, sizeof(wanted.name));
        note_maskset(flight);
    }
    if (result == 0 && !first)
        result = flight_command(flight, COMMAND_MASKSET, (size_t)wanted.name, 0, error);
    change.maskset = &control->maskset;
    pins_each("link-", detach_unless_needed, &change);
    return result;
}

int hooks_set_maskset(struct flight *flight, const struct maskset *maskset, struct error *error)
{
    flight_lock(flight, LOCK_CHANGE, F_WRLCK);
    int result =
        maskset_remember(flight->control->loaded, maskset, error) < 0 ? -1 : hooks_switch(flight, maskset, error);
    flight_lock(flight, LOCK_CHANGE, F_UNLCK);
    return result;
}

bool hooks_can_fire(const struct rule *rule)
{
    const char *hooks = rule_hooks(rule);

    return !*hooks || access(pin_path(HOOK_PREFIX "%.*s", (int)strcspn(hooks, " "), hooks), F_OK) == 0;
}

static int add_misses(const char *hook, void *total)
{
    struct bpf_prog_info info = {0};
    int program = bpf_obj_get(pin_path(HOOK_PREFIX "%s", hook));

    if (program >= 0 && bpf_obj_get_info_by_fd(program, &info, &(u32){sizeof(info)}) == 0)
        *(u64 *)total += info.recursion_misses;
    io_close(&program);
    return 0;
}

u64 hooks_misses(void)
{
    u64 total = 0;

    pins_each(HOOK_PREFIX, add_misses, &total);
    return total;
}
