/*
 * Each run is reduced to a set of deeds: a program, an action, its target and the outcomes that it had. Order, counts
 * and times are left out, and names lose what changes from run to run: traced pids, inode numbers, ports that the
 * kernel chose, UUIDs, and the random part of names that were made exclusively, as mkstemp and mkdtemp make them.
 */
#include "report/reports/diff.h"

#include <ctype.h>
#include <stdlib.h>

#include "abi/values.h"
#include "report/calls.h"
#include "report/connects.h"

#define OUTCOMES_KEPT 4
#define RANDOM_LENGTH 6
#define UUID "XXXXXXXX-XXXX-XXXX-XXXX-XXXXXXXXXXXX"
#define OPEN_NEW (ABI_O_CREAT | ABI_O_EXCL)

struct deed {
    const char *comm, *action, *target;
    const char *outcomes[OUTCOMES_KEPT]; /* in alphabetical order */
    u64 count;
};

struct diff {
    struct analysis *analysis;
    struct map *deeds;       /* by their texts, so that another analysis can look them up */
    struct map *temporaries; /* last parts of paths */
    struct map *ports;       /* that were bound, as text, to whether the kernel chose them */
    struct diff *other;
};

static void begin(void *state, struct analysis *analysis)
{
    *(struct diff *)state =
        (struct diff){analysis, analysis_map(analysis), analysis_map(analysis), analysis_map(analysis)};
}

/* The longest run of letters and digits in a name, or the last of equals, if it is long enough to be random. */
static void add_temporary(struct buffer *out, const char *name, size_t length)
{
    size_t best = 0, best_end = 0;

    for (size_t at = 0, run = 0; at < length; at++) {
        run = isalnum((u8)name[at]) || (name[at] == '_' && run) ? run + 1 : 0;
        if (run >= RANDOM_LENGTH || run >= best) {
            best = run;
            best_end = at + 1;
        }
    }
    buffer_add(out, name, best < RANDOM_LENGTH ? length : best_end - best);
    if (best < RANDOM_LENGTH)
        return;
    buffer_text(out, "XXXXXX");
    buffer_add(out, name + best_end, length - best_end);
}

static bool is_uuid(const char *text, size_t length)
{
    size_t at = 0;

    while (at < MINIMUM(length, strlen(UUID)) && (UUID[at] == '-' ? text[at] == '-' : isxdigit((u8)text[at])))
        at++;
    return at == strlen(UUID);
}

static bool is_chosen_port(const struct diff *diff, const char *digits, size_t length)
{
    const bool *by_kernel = map_find(diff->ports, digits, length);

    return by_kernel && *by_kernel;
}

static void add_steady(struct diff *diff, struct buffer *out, const char *part, size_t length)
{
    for (size_t at = 0; at + strlen(UUID) <= length; at++) {
        if (is_uuid(part + at, length - at)) {
            buffer_format(out, "%.*s" UUID "%.*s", (int)at, part, (int)(length - at - strlen(UUID)),
                          part + at + strlen(UUID));
            return;
        }
    }
    if (map_find(diff->temporaries, part, length)) {
        add_temporary(out, part, length);
        return;
    }
    for (size_t at = 0, run; at < length; at += run) {
        size_t digits = isdigit((u8)part[at]) ? strspn(part + at, "0123456789") : 0;
        bool inode = at >= 2 && part[at - 1] == '[' && part[at - 2] == ':';
        bool after_colon = at && part[at - 1] == ':';
        bool in_proc = !at && out->length == strlen("/proc/") && memcmp(out->data, "/proc/", out->length) == 0;

        run = digits ? digits : strcspn(part + at, "0123456789/ ");
        if (digits && (inode || in_proc ||
                       (digits >= 3 && !after_colon && tasks_has(diff->analysis, (u32)strtoul(part + at, NULL, 10)))))
            buffer_text(out, inode ? "N" : "PID");
        else if (digits && after_colon && is_chosen_port(diff, part + at, digits))
            buffer_text(out, "PORT");
        else
            buffer_add(out, part + at, run);
    }
}

static const char *steady(struct diff *diff, const char *text)
{
    struct buffer *out = &diff->analysis->scratch;

    out->length = 0;
    for (size_t length; *text; text += length) {
        length = strcspn(text, "/ ");
        add_steady(diff, out, text, length);
        if (text[length])
            buffer_char(out, text[length++]);
    }
    return analysis_bytes(diff->analysis, out->data, out->length);
}

static void note(struct diff *diff, const struct task *task, const char *action, const char *target,
                 const char *outcome)
{
    struct buffer *key = &diff->analysis->scratch;
    const char *comm = task->life->comm;

    key->length = 0;
    buffer_add(key, comm, strlen(comm) + 1);
    buffer_add(key, action, strlen(action) + 1);
    buffer_text(key, target ? target : "");
    struct deed *deed = map_obtain(diff->deeds, key->data, key->length, sizeof(*deed));
    if (!deed->count++)
        *deed = (struct deed){comm, action, target, .count = 1};
    for (const char **at = deed->outcomes; outcome && at < deed->outcomes + OUTCOMES_KEPT; at++) {
        int order = *at ? strcmp(outcome, *at) : -1;
        const char *displaced = *at;

        if (order == 0)
            return;
        if (order < 0) {
            *at = outcome;
            outcome = displaced;
        }
    }
}

static void note_temporary(struct diff *diff, const struct call *call, const char *path)
{
    bool private_folder = (call_id(call) == CALL_mkdir || call_id(call) == CALL_mkdirat) &&
                          (u32)call->slots[call_id(call) == CALL_mkdir ? 1 : 2] == 0700;
    const char *name = strrchr(path, '/');

    if (name && !call_errno(call) && (private_folder || (call->opened && (call->opened->flags & OPEN_NEW) == OPEN_NEW)))
        map_obtain(diff->temporaries, name + 1, strlen(name + 1), 0);
}

/* A port that a socket turns out to have, and that no bind asked for, is the kernel's choice. */
static void note_port(struct diff *diff, const struct call *call)
{
    const struct file *file = call->files[0];
    const char *address = call_id(call) == CALL_bind ? calls_address(diff->analysis, call, 0)
                          : file                     ? file->local
                                                     : NULL;
    const char *port = address && *address != '/' && *address != '@' ? strrchr(address, ':') : NULL;

    if (!port || strcmp(++port, "0") == 0 || map_find(diff->ports, port, strlen(port)))
        return;
    *(bool *)map_obtain(diff->ports, port, strlen(port), sizeof(bool)) = call_id(call) != CALL_bind;
}

static void take_connect(void *state, const struct connect *connect)
{
    struct diff *diff = state;
    const char *outcome = connect->when.open ? "unconfirmed" : "ok";

    note(diff, connect->task, analysis_text(diff->analysis, "connect"), steady(diff, connect->address),
         connect->error ? calls_error_name(diff->analysis, connect->error) : outcome);
}

static void take_call(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct diff *diff = state;
    struct analysis *analysis = diff->analysis;
    const struct call *call = event->call;
    enum call_id id = call_id(call);
    int error = calls_failure(call);
    bool names = call_classes(call) & CLASS_FILE || id == CALL_bind;

    if (call->returned && !error && (id == CALL_bind || id == CALL_listen || id == CALL_getsockname))
        note_port(diff, call);
    /* Whether these happen at all depends on timing. */
    if (!chosen || !call->returned || id == CALL_connect || (!names && (!error || calls_is_routine(call, error))))
        return;
    const char *target = calls_target(analysis, call);
    if (target && names)
        note_temporary(diff, call, target);
    if (error || (target && id != CALL_execve))
        note(diff, task, calls_name(analysis, call), target ? steady(diff, target) : NULL,
             error ? calls_error_name(analysis, error) : "ok");
}

static void take_record(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct diff *diff = state;
    const struct record *record = event->record;

    if (!chosen || !task->tid)
        return;
    if (record->kind == RECORD_EXEC)
        note(diff, task, "ran", steady(diff, life_command(task->life)), "ok");
    else if (record->kind == RECORD_EXIT && record->code & EXIT_PROCESS)
        note(diff, task, "ended", NULL, life_outcome(diff->analysis, task->life, false));
    else if (record->kind == RECORD_SIGNAL && record->code != ABI_SIGCHLD && abi_signal_name(record->code))
        note(diff, task, "signal", abi_signal_name(record->code), "delivered");
}

void diff_against(struct analysis *analysis, struct analysis *other)
{
    struct diff *diff = analysis_require(analysis, &report_diff);

    diff->other = analysis_require(other, &report_diff);
    for (const char **spot = coverage_spots(other, &report_diff); *spot; spot++)
        coverage_add(analysis, &report_diff, "in the other trace, %s", *spot);
}

static const char *outcomes_of(struct diff *diff, const struct deed *deed)
{
    struct buffer *text = &diff->analysis->scratch;

    text->length = 0;
    for (size_t i = 0; i < OUTCOMES_KEPT && deed->outcomes[i]; i++)
        buffer_format(text, "%s%s", i ? ", " : "", deed->outcomes[i]);
    return analysis_bytes(diff->analysis, text->data, text->length);
}

static const struct deed *counterpart(const struct diff *in, const struct deed *deed)
{
    size_t size;
    const void *key = map_key(deed, &size);

    return map_find(in->deeds, key, size);
}

/* With --pid, only the programs that those processes ran are compared. */
static void print_only(struct diff *diff, const struct diff *own, const struct diff *other, struct sheet *sheet)
{
    struct map *programs = analysis_map(diff->analysis);

    MAP_EACH(diff->deeds, struct deed, deed)
        map_obtain(programs, deed->comm, strlen(deed->comm), 0);
    MAP_EACH(own->deeds, struct deed, deed)
        if (!counterpart(other, deed) &&
            (!diff->analysis->options->pid_count || map_find(programs, deed->comm, strlen(deed->comm))))
            SHEET_ROW(sheet, NUMBER("count", deed->count), TEXT("comm", deed->comm), TEXT("action", deed->action),
                      TEXT("outcome", outcomes_of(diff, deed)), TEXT("target", deed->target));
}

static void print(void *state, struct sheet *sheet)
{
    struct diff *diff = state;

    sheet_table(sheet, "different", "Done in both runs, with different outcomes, earliest first");
    MAP_EACH(diff->deeds, struct deed, deed) {
        const struct deed *other = counterpart(diff->other, deed);
        const char *here = outcomes_of(diff, deed), *there = other ? outcomes_of(diff, other) : here;

        if (here != there)
            SHEET_ROW(sheet, TEXT("comm", deed->comm), TEXT("action", deed->action), TEXT("this", here),
                      TEXT("other", there), TEXT("target", deed->target));
    }
    sheet_table(sheet, "only_this", "Only in this run");
    print_only(diff, diff, diff->other, sheet);
    sheet_table(sheet, "only_other", "Only in the other run");
    print_only(diff, diff->other, diff, sheet);
}

const struct report report_diff = {
    "diff",
    "what differs from the run in the trace OTHER",
    {{"paths", POINT_PATHS}},
    sizeof(struct diff),
    begin,
    take_call,
    take_record,
    take_connect,
    .print = print,
};
