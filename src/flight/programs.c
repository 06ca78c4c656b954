#include "flight/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "abi/call.h"
#include "flight/flight.skel.h"
#include "flight/hooks.h"
#include "flight/rule.h"
#include "kernel/load.h"

#define PROGRAM_PREFIX "on_"
#define WATCH_LIMIT 65536

static const struct {
    const char *call;
    u8 positions;
} ipc_calls[] = {
    {"msgget", IPC_POSITIONS(1, 2)}, {"msgsnd", IPC_POSITIONS(1, 3)},     {"msgrcv", IPC_POSITIONS(1, 3)},
    {"msgctl", IPC_POSITIONS(1, 2)}, {"semget", IPC_POSITIONS(1, 2)},     {"semop", IPC_POSITIONS(1, 3)},
    {"semctl", IPC_POSITIONS(1, 3)}, {"semtimedop", IPC_POSITIONS(1, 3)}, {"semtimedop_time64", IPC_POSITIONS(1, 3)},
    {"shmget", IPC_POSITIONS(1, 2)}, {"shmat", IPC_POSITIONS(1, 3)},      {"shmdt", IPC_POSITIONS(0, 0)},
    {"shmctl", IPC_POSITIONS(1, 2)}, {"ipc", IPC_POSITIONS(2, 1)},
};

static void find_reporters(struct flight_constants *constants, const struct buffer *symbols)
{
    static const char *const names[] = {"die", "die.cold", "die_addr", "__die", "__die_header", "panic", "vpanic"};
    struct symbol_table table;
    size_t count = 0;

    symbol_note_read(&table, symbols);
    for (const struct symbol *symbol = table.symbols; symbol < table.symbols + table.count; symbol++) {
        for (size_t i = 0; i < COUNT_OF(names) && count < FLIGHT_REPORTER_LIMIT; i++) {
            if (*symbol->name == *names[i] && strcmp(symbol->name, names[i]) == 0) {
                constants->reporters[count].start = symbol->address;
                constants->reporters[count++].end = symbol->address + symbol->size;
            }
        }
    }
    symbol_table_free(&table);
}

/* Returns whether any rule watches a latency. */
static bool fill_constants(struct flight_constants *constants, const struct flight_control *settings)
{
    struct timespec tick;
    bool watches = false;

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    constants->tick = tick.tv_nsec;
    constants->ring_count = settings->ring_count;
    constants->ring_pages = settings->ring_pages;
    constants->note_pages = settings->note_pages;
    for (const struct rule *rule = settings->rules; rule < settings->rules + settings->rule_count; rule++) {
        u64 *least = &constants->least_bounds[rule->condition];

        if (rule_is_on_latency(rule))
            *least = *least ? MINIMUM(*least, rule->value) : rule->value;
        watches |= rule_is_on_latency(rule);
    }
    for (enum abi_id abi = 1; abi < ABI_LIMIT; abi++) {
        for (size_t i = 0; i < COUNT_OF(ipc_calls); i++) {
            const struct abi_call *call = abi_call_named(abi, ipc_calls[i].call);

            if (call && call->index == call->number)
                constants->ipc_calls[abi][call->number] = ipc_calls[i].positions;
        }
    }
    return watches;
}

static void name_drop_reasons(struct buffer *description, const struct btf *btf, const struct btf_type *type)
{
    static const char prefix[] = "SKB_DROP_REASON_";

    for (int i = 0; i < btf_vlen(type); i++) {
        const char *name = btf__name_by_offset(btf, btf_enum(type)[i].name_off);

        if (strncmp(name, prefix, strlen(prefix)) == 0)
            buffer_format(description, "name.drop.%u=%s%c", btf_enum(type)[i].val, name + strlen(prefix), '\0');
    }
}

/* One walk of the kernel's types finds its tracepoints, and the names of its reasons for dropping a packet. */
static int survey_kernel(struct map *tracepoints, struct buffer *description, struct error *error)
{
    static const char prefix[] = "btf_trace_";
    struct btf *btf = load_kernel_types();

    if (!btf)
        return load_explain(error, errno, "read the kernel's types");
    for (u32 id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        const char *name = btf_is_typedef(type) || btf_is_enum(type) ? btf__name_by_offset(btf, type->name_off) : "";

        if (strncmp(name, prefix, strlen(prefix)) == 0)
            map_obtain(tracepoints, name + strlen(prefix), strlen(name + strlen(prefix)), 0);
        else if (btf_is_enum(type) && strcmp(name, "skb_drop_reason") == 0)
            name_drop_reasons(description, btf, type);
    }
    btf__free(btf);
    if (!map_find(tracepoints, "page_fault_user", strlen("page_fault_user")))
        map_obtain(tracepoints, HOOK_PERF_FAULT, strlen(HOOK_PERF_FAULT), 0);
    return 0;
}

static const char *hook_of(const struct bpf_program *program)
{
    const char *name = bpf_program__name(program);

    return strncmp(name, PROGRAM_PREFIX, strlen(PROGRAM_PREFIX)) == 0 ? name + strlen(PROGRAM_PREFIX) : NULL;
}

static void choose_programs(struct flight_bpf *object, const struct map *tracepoints)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, object->obj)
    {
        const char *hook = hook_of(program);

        if (hook && !map_find(tracepoints, hook, strlen(hook)))
            bpf_program__set_autoload(program, false);
        else if (hook)
            for (size_t id = 0; id < EVENT_LIMIT; id++)
                object->bss->control.available[id] |= catalog[id].name && catalog_lists_hook(catalog[id].hooks, hook);
    }
}

static int pin_all(struct flight_bpf *object)
{
    const struct {
        const struct bpf_map *map;
        const char *name;
    } maps[] = {{object->maps.pages, "pages"},
                {object->maps.rings, "rings"},
                {object->maps.doorbell, "doorbell"},
                {object->maps.bss, "control"}};
    struct bpf_program *program;

    bpf_object__for_each_program(program, object->obj)
    {
        const char *hook = hook_of(program);

        if (bpf_program__autoload(program) &&
            bpf_obj_pin(bpf_program__fd(program), hook ? pin_path("hook-%s", hook) : pin_path("command")) < 0)
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        if (bpf_obj_pin(bpf_map__fd(maps[i].map), pin_path("%s", maps[i].name)) < 0)
            return -1;
    return 0;
}

int programs_load(const struct flight_control *settings, u64 cgroup, const struct buffer *symbols,
                  struct buffer *description, struct error *error)
{
    struct map tracepoints = {0};
    struct flight_bpf *object = flight_bpf__open();

    if (!object)
        return load_explain(error, errno, "open the flight recorder");
    int result = survey_kernel(&tracepoints, description, error);
    object->bss->control = *settings;
    object->rodata->constants.cgroup = cgroup;
    find_reporters(&object->rodata->constants, symbols);
    bpf_map__set_max_entries(object->maps.watches,
                             fill_constants(&object->rodata->constants, settings) ? WATCH_LIMIT : 1);
    bpf_map__set_max_entries(object->maps.pages, flight_page_count(settings));
    bpf_map__set_max_entries(object->maps.rings, settings->ring_count);
    choose_programs(object, &tracepoints);
    if (result == 0 && flight_bpf__load(object) < 0)
        result = load_explain(error, errno, "load the flight recorder");
    if (result == 0 && pin_all(object) < 0)
        result = error_system(error, "cannot pin the flight recorder in %s", pin_path("%s", ""));
    flight_bpf__destroy(object);
    map_free(&tracepoints);
    return result;
}
