#include "trace/roster.h"

#include "trace/reader.h"

#define COMMAND_LINE_KEPT 1024

static void keep_text(struct map *map, u64 key, const char *bytes, size_t length, u64 number)
{
    struct roster_text *text = map_obtain_number(map, key, sizeof(*text));

    text->bytes.length = 0;
    buffer_add(&text->bytes, bytes, length);
    text->number = number;
}

static void forget_text(struct map *map, u64 key)
{
    struct roster_text *text = map_find_number(map, key);

    if (text) {
        buffer_free(&text->bytes);
        map_remove(map, text);
    }
}

static void keep_command_line(struct roster *roster, u32 pid, const char *bytes, size_t length, u64 full)
{
    size_t kept = MINIMUM(length, (size_t)COMMAND_LINE_KEPT);

    full = MAXIMUM(full, length);
    keep_text(&roster->command_lines, pid, bytes, kept, full > kept ? full : 0);
}

void roster_forget_thread(struct roster *roster, u64 tid)
{
    struct roster_thread *thread = map_find_number(&roster->threads, tid);

    if (thread) {
        buffer_free(&thread->arguments);
        map_remove(&roster->threads, thread);
    }
}

static void note_arguments(struct roster *roster, const struct record_blob *blob)
{
    struct roster_thread *thread = map_find_number(&roster->threads, blob->record.tid);
    size_t length;
    const char *bytes = record_bytes(&blob->record, blob->start, &length);

    if (!thread)
        return;
    if (blob->offset == 0) {
        thread->arguments.length = 0;
        buffer_add(&thread->arguments, bytes, MINIMUM(length, (size_t)COMMAND_LINE_KEPT));
    }
    thread->arguments_length = blob->full;
}

static void note_exec(struct roster *roster, const struct record_text *exec)
{
    struct roster_thread *thread = map_find_number(&roster->threads, exec->record.tid);
    struct roster_thread *former = map_find_number(&roster->threads, exec->number);
    struct roster_thread *source = thread && thread->arguments.length ? thread : former;

    forget_text(&roster->command_lines, exec->record.pid);
    if (source && source->arguments.length) {
        keep_command_line(roster, exec->record.pid, source->arguments.data, source->arguments.length,
                          source->arguments_length);
        buffer_free(&source->arguments);
    }
    if (exec->number != exec->record.tid)
        roster_forget_thread(roster, exec->number);
}

static void note_fork(struct roster *roster, const struct record_fork *fork)
{
    const struct roster_text *line = map_find_number(&roster->command_lines, fork->record.pid);

    if (line && fork->child_pid != fork->record.pid && fork->record.code & FORK_FOLLOWED)
        keep_text(&roster->command_lines, fork->child_pid, line->bytes.data, line->bytes.length, line->number);
}

static void note_text(struct roster *roster, const struct record_text *text)
{
    size_t length;
    const char *bytes = record_bytes(&text->record, text->start, &length);

    if (text->record.kind == RECORD_INFO) {
        roster->info.length = 0;
        buffer_add(&roster->info, bytes, length);
    } else if (text->record.code == FACT_COMMAND_LINE) {
        keep_command_line(roster, text->record.pid, bytes, length, text->number);
    } else if (text->record.code == FACT_CGROUP) {
        keep_text(&roster->cgroups, text->number, bytes, length, text->number);
    }
}

void roster_note(struct roster *roster, const struct record *record)
{
    struct roster_thread *thread;

    switch (record->kind) {
    case RECORD_TASK:
        thread = map_obtain_number(&roster->threads, record->tid, sizeof(*thread));
        thread->task = *(const struct record_task *)record;
        thread->task.record.size = sizeof(thread->task);
        break;
    case RECORD_BLOB:
        note_arguments(roster, (const struct record_blob *)record);
        break;
    case RECORD_EXEC:
        note_exec(roster, (const struct record_text *)record);
        break;
    case RECORD_FORK:
        note_fork(roster, (const struct record_fork *)record);
        break;
    case RECORD_EXIT:
        roster_forget_thread(roster, record->tid);
        if (record->code & (EXIT_PROCESS | EXIT_DETACHED))
            forget_text(&roster->command_lines, record->pid);
        break;
    case RECORD_INFO:
    case RECORD_FACT:
        note_text(roster, (const struct record_text *)record);
        break;
    default:
        break;
    }
}

static void free_texts(struct map *map)
{
    MAP_EACH(map, struct roster_text, text)
        buffer_free(&text->bytes);
    map_free(map);
}

void roster_free(struct roster *roster)
{
    MAP_EACH(&roster->threads, struct roster_thread, thread)
        buffer_free(&thread->arguments);
    map_free(&roster->threads);
    free_texts(&roster->command_lines);
    free_texts(&roster->cgroups);
    buffer_free(&roster->info);
}
