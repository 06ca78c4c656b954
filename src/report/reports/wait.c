/* Where the chosen tasks' wall time went. Threads that only waited for work are counted, and come last. */
#include "report/calls.h"
#include "report/scheduler.h"

#define SILENT_LIMIT 10

struct account {
    const struct task *task;
    u64 times[SPAN_HANDLER];
    u64 idle; /* of the blocked time */
    u64 busy;
};

struct wait {
    struct analysis *analysis;
    struct map *accounts;
    struct series *causes, *idle;
};

static void begin(void *state, struct analysis *analysis)
{
    static const struct series_kind causes = {"waits", "Waits", "cause"},
                                    idle = {"sleeps", "Sleeps: for want of work, or in a call that was not recorded",
                                            "cause"};
    struct wait *wait = state;

    *wait = (struct wait){analysis, analysis_map(analysis)};
    wait->causes = series_new(analysis, &causes);
    wait->idle = series_new(analysis, &idle);
}

static const char *cause_of(struct analysis *analysis, const struct span *span)
{
    if (span->kind == SPAN_THROTTLED)
        return "throttled by its cgroup";
    if (span->kind == SPAN_RUNNABLE)
        return span->by ? analysis_format(analysis, "for a CPU, behind %s", span->by) : "for a CPU";
    return analysis_format(analysis, "%s%s%s", span->what, span->by ? ", woken by " : "", span->by ? span->by : "");
}

static void take_span(void *state, const struct span *span)
{
    struct wait *wait = state;
    struct analysis *analysis = wait->analysis;

    if (span->kind == SPAN_HANDLER || !analysis_chooses(analysis, span->task, span->start, span->end))
        return;
    struct account *account = map_obtain_number(wait->accounts, (u64)span->task, sizeof(*account));
    u64 length = span_length(analysis, span), first = analysis_start(analysis), start = MAXIMUM(span->start, first);
    struct series *series = span->idle ? wait->idle : wait->causes;

    account->task = span->task;
    account->times[span->kind] += length;
    *(span->idle ? &account->idle : &account->busy) += length;
    if (span->kind != SPAN_RUNNING)
        series_add(series, series_tally(series, cause_of(analysis, span)),
                   &(struct occurrence){start, start + length, span->task, .open = span->open,
                                        .partial = span->partial || start > span->start});
}

/* A task that is stuck for longer than the rings reach is named by a trigger, and by nothing else. */
static void end(void *state)
{
    struct wait *wait = state;
    struct analysis *analysis = wait->analysis;
    size_t silent = 0;

    if (!analysis->options->pid_count || !coverage_has(analysis, &report_wait.needs[0]))
        return;
    MAP_EACH(analysis->tasks.threads, struct task *, task)
        if ((*task)->chosen && !map_find_number(wait->accounts, (u64)*task) && ++silent <= SILENT_LIMIT)
            coverage_add(analysis, &report_wait, "nothing shows %s run, sleep or wake in this time", (*task)->label);
}

static void print(void *state, struct sheet *sheet)
{
    struct wait *wait = state;

    sheet_table(sheet, "tasks", "Wall time, as far as it is known");
    for (struct account **at = RANKED(wait->analysis, wait->accounts, struct account, busy), *account; (account = *at);
         at++)
        SHEET_ROW(
            sheet, DURATION("wall", account->busy + account->idle), DURATION("running", account->times[SPAN_RUNNING]),
            DURATION("for_a_cpu", account->times[SPAN_RUNNABLE]), DURATION("throttled", account->times[SPAN_THROTTLED]),
            DURATION("blocked", account->times[SPAN_BLOCKED] - account->idle), DURATION("asleep", account->idle),
            NUMBER("tid", account->task->tid), TEXT("comm", account->task->comm));
    series_print(wait->causes, sheet);
    series_print(wait->idle, sheet);
}

const struct report report_wait = {
    "wait",
    "where the wall time of --pid N went, and who woke it",
    {{"context switches", POINT_SWITCHES, EVENT_sched_switch}, {"wakings and throttling", 0, EVENT_sched_waking}},
    sizeof(struct wait),
    begin,
    .span = take_span,
    .end = end,
    .print = print,
};
