/* The time in interrupt handlers. A softirq's includes that of the interrupts which came during it. */
#include "report/scheduler.h"
#include "report/series.h"

struct irq {
    struct series *handlers;
};

static void begin(void *state, struct analysis *analysis)
{
    static const struct series_kind kind = {"handlers", "Interrupt handlers", "handler"};

    ((struct irq *)state)->handlers = series_new(analysis, &kind);
}

static void take_span(void *state, const struct span *span)
{
    struct series *handlers = ((struct irq *)state)->handlers;
    struct occurrence when = {span->start, span->end, span->task};

    if (series_lists(handlers, &when))
        when.detail = analysis_format(handlers->analysis, "CPU %u", span->cpu);
    series_offer(handlers, span->what, &when);
}

static void print(void *state, struct sheet *sheet)
{
    series_print(((struct irq *)state)->handlers, sheet);
}

const struct report report_irq = {
    "irq",
    "time in interrupt handlers",
    {{"interrupts", 0, EVENT_irq_entry}},
    sizeof(struct irq),
    begin,
    .span = take_span,
    .print = print,
    .only_spans = 1U << SPAN_HANDLER,
};
