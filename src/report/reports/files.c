/* Which files were touched, and how. Changed ones come first. */
#include "report/actions.h"
#include "report/calls.h"

struct touched {
    const char *path, *other;
    u32 actions;
    u64 opens, read, written, time;
    u64 size; /* as the last stat gave it */
    u64 weight;
};

struct files {
    struct analysis *analysis;
    struct map *touched;
};

static void begin(void *state, struct analysis *analysis)
{
    *(struct files *)state = (struct files){analysis, analysis_map(analysis)};
}

static void note(struct files *files, const struct file_action *action, u64 time)
{
    const char *path = action->path ? action->path : "(unknown)";
    struct touched *touched = MAP_AT(files->touched, struct touched, (u64)path);

    if (!touched->path || action->actions & ACTIONS_THAT_CHANGE & ~(1U << ACTION_WRITABLE))
        touched->size = CELL_UNKNOWN;
    touched->path = path;
    touched->actions |= action->actions;
    touched->other = action->other ? action->other : touched->other;
    touched->opens += action->actions >> ACTION_OPENED & 1;
    *(action->actions == 1U << ACTION_READ ? &touched->read : &touched->written) += action->bytes;
    touched->time += time;
    touched->weight = touched->read + touched->written;
}

static void note_size(struct touched *touched, const struct call *call)
{
    for (size_t i = 0; i < call->blob_count; i++) {
        const struct blob *blob = &call->blobs[i];
        const struct abi_type *type = abi_type_of_blob(blob->type, call->abi);

        if (type && type->kind == KIND_STRUCTURE)
            abi_field_load(type, call->abi, blob->type == BLOB_STATX ? "stx_size" : "st_size", blob->bytes,
                           blob->length, &touched->size);
    }
}

static void take_call(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct files *files = state;
    const struct call *call = event->call;
    struct file_action actions[2];
    struct occurrence when = calls_occurrence(files->analysis, event, task);
    u64 time = when.untimed ? 0 : occurrence_duration(&when);
    size_t count = chosen ? actions_of_call(files->analysis, call, actions) : 0;

    for (size_t i = 0; i < count; i++)
        note(files, &actions[i], time);
    if (count || !chosen || !(call_classes(call) & (CLASS_SYNC | CLASS_ANY_STAT)))
        return;
    struct touched *touched = map_find_number(files->touched, (u64)calls_target(files->analysis, call));
    if (!touched)
        return;
    touched->time += time;
    if (!when.failed)
        note_size(touched, call);
}

static void take_record(void *state, const struct event *event, struct task *task __attribute__((unused)), bool chosen)
{
    struct files *files = state;
    struct file_action action;

    if (chosen && event->record->kind == RECORD_RING && actions_of_ring(files->analysis, event, &action))
        note(files, &action, 0);
}

static void print_some(struct files *files, struct sheet *sheet, struct touched **ranked, bool changed)
{
    for (const struct touched *file; (file = *ranked); ranked++)
        if (!(file->actions & ACTIONS_THAT_CHANGE) != changed)
            SHEET_ROW(sheet, RARE("opens", file->opens), BYTES("read", file->read), BYTES("written", file->written),
                      BYTES("size", file->size), DURATION("time", file->time),
                      TEXT("actions", actions_text(files->analysis, file->actions)), TEXT("path", file->path),
                      TEXT("other_name", file->other));
}

static void print(void *state, struct sheet *sheet)
{
    struct files *files = state;
    struct touched **ranked = RANKED(files->analysis, files->touched, struct touched, weight);

    sheet_table(sheet, "changed", "Files changed");
    print_some(files, sheet, ranked, true);
    sheet_table(sheet, "read", "Files only read");
    print_some(files, sheet, ranked, false);
}

const struct report report_files = {
    "files",
    "files read, written, made, renamed and removed",
    {{"paths", POINT_PATHS}},
    sizeof(struct files),
    begin,
    take_call,
    take_record,
    .print = print,
};
