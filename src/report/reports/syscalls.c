/* Calls by name. `syscalls` gives statistics and `slow` the longest single calls; either takes the other's shapes. */
#include "report/calls.h"
#include "report/reports/parts.h"

struct syscalls {
    struct analysis *analysis;
    struct series *series[2]; /* busy, then idle */
    struct tally *tallies[2][ABI_LIMIT][ABI_INDEX_LIMIT];
};

static void begin_with(struct syscalls *syscalls, struct analysis *analysis, const struct series_kind kinds[2])
{
    syscalls->analysis = analysis;
    syscalls->series[false] = series_new(analysis, &kinds[false]);
    syscalls->series[true] = series_new(analysis, &kinds[true]);
}

static void begin_syscalls(void *state, struct analysis *analysis)
{
    static const struct series_kind kinds[] = {{"calls", "Calls", "call"}, {"idle", "Idle waits", "call"}};

    begin_with(state, analysis, kinds);
}

static void begin_slow(void *state, struct analysis *analysis)
{
    static const struct series_kind kinds[] = {{"calls", "Calls", "call", .lists = true},
                                               {"idle", "Idle waits", "call", .lists = true}};

    begin_with(state, analysis, kinds);
}

static void take_call(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct syscalls *syscalls = state;
    const struct call *call = event->call;

    if (!chosen || call_classes(call) & CLASS_NO_RETURN)
        return;
    struct occurrence when = calls_occurrence(syscalls->analysis, event, task);
    bool idle = calls_is_idle(syscalls->analysis, call);
    struct series *series = syscalls->series[idle];
    struct tally *unlisted = NULL,
                 **tally = call->row ? &syscalls->tallies[idle][call->row->abi][call->row->index] : &unlisted;

    if (UNLIKELY(!*tally))
        *tally = series_tally(series, calls_name(syscalls->analysis, call));
    if (UNLIKELY(series_lists(series, &when)))
        when.detail = calls_describe(syscalls->analysis, event);
    series_add(series, *tally, &when);
}

struct series *syscalls_series(void *syscalls, bool idle)
{
    return ((struct syscalls *)syscalls)->series[idle];
}

static void print_slow(void *state, struct sheet *sheet)
{
    series_print(syscalls_series(state, false), sheet);
    series_print(syscalls_series(state, true), sheet);
}

static void print_syscalls(void *state, struct sheet *sheet)
{
    u64 count = 0, failures = 0, open = 0, times[2] = {0};

    print_slow(state, sheet);
    for (int idle = false; idle <= true; idle++) {
        MAP_EACH(syscalls_series(state, idle)->tallies, struct tally, tally) {
            count += tally->count;
            failures += tally->failures;
            open += tally->open;
            times[idle] += tally->spread.total;
        }
    }
    sheet_table(sheet, "total", "In all");
    SHEET_ROW(sheet, NUMBER("count", count), NUMBER("errors", failures), RARE("unfinished", open),
              DURATION("busy", times[false]), DURATION("idle", times[true]));
}

const struct report report_syscalls = {
    "syscalls",
    "count, errors and times for each call",
    {{"calls", POINT_CALLS, EVENT_call}},
    sizeof(struct syscalls),
    begin_syscalls,
    .call = take_call,
    .print = print_syscalls,
};

const struct report report_slow = {
    "slow",
    "the slowest single calls, with their arguments",
    {{"calls", POINT_CALLS, EVENT_call}},
    sizeof(struct syscalls),
    begin_slow,
    .call = take_call,
    .print = print_slow,
};
