#include "report/blocking.h"

#include "report/calls.h"

/* The call that the thread is in, as ktrace has it if it can; NULL if none is known. */
static const struct call *call_of(const struct analysis *analysis, const struct event *event, const struct task *task)
{
    const struct thread *thread = event->thread;

    for (const struct recording *other = analysis->recordings; other; other = other->next) {
        const struct thread *twin = other->flight || other->boot != analysis->recording->boot
                                        ? NULL
                                        : decoder_thread(other->decoder, task->tid);

        thread = twin && twin->in_call ? twin : thread;
    }
    return thread->in_call ? &thread->call : NULL;
}

static const char *blocked_on(struct analysis *analysis, const struct call *in, const char *reason, const char *hint)
{
    const char *call = in ? calls_subject(analysis, in) : NULL;

    if (!hint && (!call || !reason))
        return call ? call : reason ? reason : "sleep";
    return analysis_format(analysis, "%s%s%s%s%s", call ? call : "", call ? ": " : "", reason ? reason : "",
                           reason && hint ? " in " : "", hint ? hint : "");
}

static const char *reason_of(u64 state, u64 reason)
{
    if (reason == WAIT_IO)
        return "I/O";
    if (state == STATE_UNINTERRUPTIBLE)
        return "uninterruptible sleep";
    if (state == STATE_STOPPED || state == STATE_TRACED)
        return state == STATE_STOPPED ? "stopped" : "stopped by a tracer";
    return state == STATE_IDLE || state == STATE_PARKED ? "no work" : NULL;
}

void blocking_explain(struct analysis *analysis, const struct event *event, struct task *task, u64 state, u64 reason)
{
    const struct call *call = call_of(analysis, event, task);
    struct task_schedule *schedule = &task->schedule;

    schedule->what = blocked_on(analysis, call, reason_of(state, reason), schedule->hint);
    schedule->idle = state == STATE_IDLE || state == STATE_PARKED ||
                     (state == STATE_SLEEPING && (!call || calls_is_idle(analysis, call)));
    schedule->uninterruptible = state == STATE_UNINTERRUPTIBLE;
}

const char *blocking_summarise_stack(struct analysis *analysis, const char *stack)
{
    static const char *const plumbing[] = {"schedule", "bpf_", "trace", "wait_for_common", "bit_wait", "wait_on_bit"};
    struct buffer *text = &analysis->scratch;
    size_t kept = 0;

    text->length = 0;
    for (size_t length; *stack && kept < 2; stack += length + (stack[length] != '\0')) {
        size_t name = strcspn(stack, "+\n");
        bool skipped = !name;

        length = strcspn(stack, "\n");
        for (size_t i = 0; i < COUNT_OF(plumbing); i++)
            skipped |= !kept && memmem(stack, name, plumbing[i], strlen(plumbing[i]));
        if (!skipped)
            buffer_format(text, "%s%.*s", kept++ ? " < " : "", (int)name, stack);
    }
    return kept ? analysis_bytes(analysis, text->data, text->length) : NULL;
}
