#include "record/facts.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "record/proc.h"
#include "record/sockets.h"

#define COMMAND_LINE_LIMIT (60 * KIB)

struct fact_entry {
    u32 code; /* enum fact; 0 once dropped */
    u64 number;
    struct buffer text;
};

struct fact_list {
    struct fact_entry *entries;
    size_t count;
    u32 source; /* the id in /proc of a thread that is alive */
    u8 flags;
    bool checked;
};

static void add(struct fact_list *list, enum fact code, u64 number, const void *text, size_t length)
{
    struct fact_entry *entry = ARRAY_APPEND(list->entries, list->count);

    entry->code = code;
    entry->number = number;
    buffer_add(&entry->text, text, length);
}

static int read_link(struct buffer *text, const struct fact_list *list, enum fact code, u32 fd)
{
    char name[32];

    snprintf(name, sizeof(name), "fd/%u", fd);
    return proc_read_link(text, list->source, code == FACT_DIRECTORY ? "cwd" : code == FACT_PROGRAM ? "exe" : name);
}

static void add_socket(void *list, u64 inode, const char *ends)
{
    add(list, FACT_SOCKET, inode, ends, strlen(ends));
}

static void gather_descriptors(struct fact_list *list, bool skip_close_on_exec)
{
    const u64 close_on_exec = 02000000;
    struct buffer link = {0}, info = {0};
    struct map inodes = {0};
    DIR *folder = proc_list(list->source, "fd");
    char name[32];

    for (u32 fd; proc_next(folder, &fd);) {
        snprintf(name, sizeof(name), "fdinfo/%u", fd);
        if (read_link(&link, list, FACT_DESCRIPTOR, fd) < 0 || proc_read(&info, list->source, name) < 0)
            continue;
        u64 flags = strtoull(proc_field(&info, "flags"), NULL, 8);
        if (skip_close_on_exec && flags & close_on_exec)
            continue;
        add(list, FACT_DESCRIPTOR, flags << 32 | fd, link.data, link.length);
        if (strncmp(buffer_string(&link), "socket:[", 8) == 0)
            map_obtain_number(&inodes, strtoull(link.data + 8, NULL, 10), 0);
    }
    sockets_describe(list->source, &inodes, add_socket, list);
    map_free(&inodes);
    buffer_free(&link);
    buffer_free(&info);
}

static void gather_process(struct fact_list *list, bool launched)
{
    struct buffer text = {0};

    if (!launched && proc_read(&text, list->source, "cmdline") == 0 && text.length)
        add(list, FACT_COMMAND_LINE, text.length > COMMAND_LINE_LIMIT ? text.length : 0, text.data,
            MINIMUM(text.length, COMMAND_LINE_LIMIT));
    if (!launched && read_link(&text, list, FACT_PROGRAM, 0) == 0)
        add(list, FACT_PROGRAM, 0, text.data, text.length);
    if (read_link(&text, list, FACT_DIRECTORY, 0) == 0)
        add(list, FACT_DIRECTORY, 0, text.data, text.length);
    gather_descriptors(list, launched);
    buffer_free(&text);
}

void facts_gather_thread(struct facts *facts, u32 pid, u32 tid, const char *stack, size_t stack_length)
{
    struct buffer status = {0};

    if (map_find_number(&facts->threads, tid) || proc_read(&status, tid, "status") < 0 ||
        *proc_field(&status, "State") == 'Z') {
        buffer_free(&status);
        return;
    }
    const char *state = proc_field(&status, "State");
    struct fact_list *own = map_obtain_number(&facts->threads, tid, sizeof(*own));
    struct fact_list *process = map_obtain_number(&facts->processes, pid, sizeof(*process));

    add(own, FACT_THREAD_STATE, 0, state, strcspn(state, "\n"));
    if (stack_length)
        add(own, FACT_KERNEL_STACK, 0, stack, stack_length);
    if (!process->source) {
        process->source = tid;
        gather_process(process, false);
    }
    buffer_free(&status);
}

void facts_gather_launched(struct facts *facts, u32 pid, int pidfd)
{
    struct fact_list *process = map_obtain_number(&facts->processes, pid, sizeof(*process));

    *process = (struct fact_list){.source = proc_id_of_pidfd(pidfd), .flags = RECORD_REPEATED, .checked = true};
    gather_process(process, true);
}

void facts_check(struct facts *facts, const struct ring_set *rings)
{
    struct buffer now = {0};

    MAP_EACH(&facts->processes, struct fact_list, list) {
        for (struct fact_entry *entry = list->entries; !list->checked && entry < list->entries + list->count; entry++) {
            if (entry->code != FACT_DESCRIPTOR && entry->code != FACT_DIRECTORY && entry->code != FACT_PROGRAM)
                continue;
            if (ring_set_fullness(rings) > 40 || read_link(&now, list, entry->code, (u32)entry->number) < 0 ||
                strcmp(buffer_string(&now), buffer_string(&entry->text)) != 0)
                entry->code = 0;
        }
        list->checked = true;
    }
    buffer_free(&now);
}

static void forget(struct map *map, struct fact_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_free(&list->entries[i].text);
    free(list->entries);
    map_remove(map, list);
}

static void write_list(struct map *map, u32 id, const struct record *task, ring_consumer *consume, void *context)
{
    struct fact_list *list = map_find_number(map, id);
    struct record_text text = {*task, .start = sizeof(text)};
    struct buffer whole = {0};

    if (!list)
        return;
    text.record.kind = RECORD_FACT;
    text.record.flags = RECORD_UNSEQUENCED | list->flags;
    for (const struct fact_entry *entry = list->entries; entry < list->entries + list->count; entry++) {
        text.record.code = entry->code;
        text.record.size = (u16)(sizeof(text) + entry->text.length);
        text.number = entry->number;
        whole.length = 0;
        buffer_add(&whole, &text, sizeof(text));
        buffer_add(&whole, entry->text.data, entry->text.length);
        if (entry->code)
            consume(context, (const struct record *)whole.data);
    }
    buffer_free(&whole);
    forget(map, list);
}

void facts_write(struct facts *facts, const struct record *task, ring_consumer *consume, void *context)
{
    write_list(&facts->processes, task->pid, task, consume, context);
    write_list(&facts->threads, task->tid, task, consume, context);
}

void facts_free(struct facts *facts)
{
    struct map *maps[] = {&facts->processes, &facts->threads};

    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        for (struct fact_list *list; (list = map_next(maps[i], NULL));)
            forget(maps[i], list);
        map_free(maps[i]);
    }
}
