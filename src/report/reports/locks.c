/* Contention: for programs' mutexes and file locks, from their calls, and for the kernel's locks, from its events. */
#include "report/calls.h"
#include "report/pairs.h"
#include "report/reports/parts.h"

struct locks {
    struct analysis *analysis;
    struct pairs waits;
};

static void begin(void *state, struct analysis *analysis)
{
    static const struct series_kind kind = {"locks", "Waits for locks", "lock"};
    struct locks *locks = state;

    locks->analysis = analysis;
    pairs_begin(&locks->waits, analysis, &kind);
}

static void take_call(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct locks *locks = state;
    const struct call *call = event->call;

    if (!chosen || !calls_is_lock_wait(locks->analysis, call))
        return;
    struct occurrence when = calls_occurrence(locks->analysis, event, task);
    const char *file = calls_file_name(locks->analysis, call->files[0]);
    const char *key = call_id(call) == CALL_futex
                          ? analysis_format(locks->analysis, "mutex %#llx in %s (%u)", call->slots[0], task->life->comm,
                                            task->life->pid)
                          : analysis_format(locks->analysis, "file lock %s", file ? file : "(unknown)");

    when.failed = when.failed && !calls_is_routine(call, call_errno(call)) && calls_failure(call);
    series_add(locks->waits.series, series_tally(locks->waits.series, key), &when);
}

static void take_record(void *state, const struct event *event, struct task *task, bool chosen __attribute__((unused)))
{
    struct locks *locks = state;
    const struct record *record = event->record;

    /* An interrupt can wait for one lock inside a task's wait for another, and each CPU has an idle task. */
    u64 address = EVENT_NUMBER(record, lock_begin, lock);
    u64 id = address ^ (u64)(record->tid ? record->tid : ~(u32)record->cpu) * 0x9e3779b97f4a7c15ULL;
    struct pair *pair = pairs_find(&locks->waits, id);
    if (record->code == EVENT_lock_end) {
        if (pair)
            pair->when.failed = EVENT_NUMBER(record, lock_end, result) != 0;
        pairs_finish(&locks->waits, pair, record);
    } else if (!pair) {
        const char *symbol = EVENT_TEXT(record, lock_begin, lock), *type = EVENT_TEXT(record, lock_begin, type);

        pairs_start(&locks->waits, id, record, task,
                    *symbol ? analysis_format(locks->analysis, "kernel %s %s", type, symbol)
                            : analysis_format(locks->analysis, "kernel %s %#llx", type, address));
    }
}

static void pause_locks(void *state)
{
    pairs_pause(&((struct locks *)state)->waits);
}

u64 locks_waited(void *locks)
{
    return pairs_total(&((struct locks *)locks)->waits);
}

static void print(void *state, struct sheet *sheet)
{
    series_print(((struct locks *)state)->waits.series, sheet);
}

const struct report report_locks = {
    "locks",
    "contention for mutexes, file locks and kernel locks",
    {{"programs' waits for locks", POINT_CALLS, EVENT_call}, {"waits for kernel locks", 0, EVENT_lock_begin}},
    sizeof(struct locks),
    begin,
    take_call,
    take_record,
    .pause = pause_locks,
    .print = print,
    .only_calls = calls_may_wait_for_lock,
    .only_events = {EVENT_lock_begin, EVENT_lock_end},
};
