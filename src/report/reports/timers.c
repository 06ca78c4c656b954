/* How late timers fired, and how long their functions ran. */
#include "report/pairs.h"

/* A timer fires on whichever task it interrupts, but is its arming task's. */
struct timer {
    const struct task *owner;       /* NULL if unknown */
    const struct task *interrupted; /* by its firing, in which it may arm itself again */
};

struct timers {
    struct analysis *analysis;
    struct series *lateness;
    struct pairs functions;
    struct map *known; /* by address */
};

static void begin(void *state, struct analysis *analysis)
{
    static const struct series_kind lateness = {"lateness", "How late timers fired", "timer"};
    static const struct series_kind functions = {"functions", "Time in timers' functions", "timer"};
    struct timers *timers = state;

    timers->analysis = analysis;
    timers->lateness = series_new(analysis, &lateness);
    timers->known = analysis_map(analysis);
    timers->functions.one_cpu = true;
    pairs_begin(&timers->functions, analysis, &functions);
}

/* Both kinds of timer have their fields in the same places. */
static void take_record(void *state, const struct event *event, struct task *task, bool chosen __attribute__((unused)))
{
    struct timers *timers = state;
    const struct record *record = event->record;
    u64 address = EVENT_NUMBER(record, timer_exit, timer);
    struct timer *timer = MAP_AT(timers->known, struct timer, address);

    if (record->code == EVENT_timer_exit || record->code == EVENT_hrtimer_exit) {
        pairs_finish(&timers->functions, pairs_find(&timers->functions, address), record);
    } else if (record->code == EVENT_timer_start || record->code == EVENT_hrtimer_start) {
        *timer = (struct timer){task == timer->interrupted ? timer->owner : task};
    } else {
        const char *kind = record->code == EVENT_timer_entry ? "timer" : "hrtimer";
        const char *function = EVENT_TEXT(record, timer_entry, function);
        const char *key = *function ? analysis_format(timers->analysis, "%s %s", kind, function)
                                    : analysis_format(timers->analysis, "%s %#llx", kind,
                                                      EVENT_NUMBER(record, timer_entry, function));
        u64 time = analysis_time(timers->analysis, record), late = EVENT_NUMBER(record, timer_entry, late);

        timer->interrupted = task;
        series_offer(timers->lateness, key, &(struct occurrence){time - MINIMUM(late, time), time, timer->owner});
        pairs_start(&timers->functions, address, record, timer->owner, key);
    }
}

static void print(void *state, struct sheet *sheet)
{
    series_print(((struct timers *)state)->lateness, sheet);
    series_print(((struct timers *)state)->functions.series, sheet);
}

const struct report report_timers = {
    "timers",
    "how late timers fired",
    {{"timers", 0, EVENT_hrtimer_entry}},
    sizeof(struct timers),
    begin,
    .record = take_record,
    .print = print,
    .only_events = {EVENT_timer_start, EVENT_timer_entry, EVENT_timer_exit, EVENT_hrtimer_start, EVENT_hrtimer_entry,
                    EVENT_hrtimer_exit},
};
