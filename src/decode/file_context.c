#include <stdlib.h>

#include "abi/values.h"
#include "base/memory.h"
#include "decode/file.h"

static void context_prepare(struct file_context *context)
{
    if (context->table)
        return;
    context->table = memory_new(sizeof(*context->table));
    context->directory = memory_new(sizeof(*context->directory));
    context->table->references = context->directory->references = 1;
}

static u64 number_of(const struct descriptor *descriptor)
{
    u64 number;

    memcpy(&number, map_key(descriptor, NULL), sizeof(number));
    return number;
}

static void table_clear(struct descriptor_table *table)
{
    MAP_EACH(&table->entries, struct descriptor, descriptor)
        file_release(descriptor->file);
    map_free(&table->entries);
}

void file_context_free(struct file_context *context)
{
    if (!context->table)
        return;
    if (--context->table->references == 0) {
        table_clear(context->table);
        free(context->table);
    }
    if (--context->directory->references == 0) {
        file_release(context->directory->file);
        free(context->directory);
    }
    *context = (struct file_context){0};
}

void file_context_derive(struct file_context *to, struct file_context *from, bool share_table, bool share_directory)
{
    context_prepare(from);
    struct file_context made = {
        .table = share_table ? from->table : memory_new(sizeof(*made.table)),
        .directory = share_directory ? from->directory : memory_new(sizeof(*made.directory)),
    };

    made.table->references++;
    made.directory->references++;
    if (!share_table) {
        MAP_EACH(&from->table->entries, struct descriptor, descriptor)
            file_context_set(&made, (s64)number_of(descriptor), file_hold(descriptor->file), descriptor->close_on_exec);
    }
    if (!share_directory)
        made.directory->file = file_hold(from->directory->file);
    file_context_free(to);
    *to = made;
}

void file_context_forget(struct file_context *context)
{
    if (!context->table)
        return;
    table_clear(context->table);
    file_context_set_directory(context, NULL);
}

struct descriptor *file_context_descriptor(const struct file_context *context, s64 fd)
{
    return context->table && fd >= 0 ? map_find_number(&context->table->entries, fd) : NULL;
}

struct file *file_context_find(const struct file_context *context, s64 fd)
{
    if (fd == ABI_AT_FDCWD)
        return context->directory ? context->directory->file : NULL;
    struct descriptor *descriptor = file_context_descriptor(context, fd);
    return descriptor ? descriptor->file : NULL;
}

void file_context_set(struct file_context *context, s64 fd, struct file *file, bool close_on_exec)
{
    if (fd < 0) {
        file_release(file);
        return;
    }
    context_prepare(context);
    struct descriptor *descriptor = map_obtain_number(&context->table->entries, fd, sizeof(*descriptor));
    file_release(descriptor->file);
    *descriptor = (struct descriptor){file, close_on_exec};
    if (!file)
        map_remove(&context->table->entries, descriptor);
}

void file_context_set_directory(struct file_context *context, struct file *file)
{
    context_prepare(context);
    file_release(context->directory->file);
    context->directory->file = file;
}

void file_context_change_range(struct file_context *context, u32 first, u32 last, enum range_action action)
{
    context_prepare(context);
    struct map *entries = &context->table->entries;
    for (struct descriptor *at = map_next(entries, NULL), *next; at; at = next) {
        next = map_next(entries, at);
        if (number_of(at) < first || number_of(at) > last)
            continue;
        if (action == RANGE_MARK) {
            at->close_on_exec = true;
        } else if (action == RANGE_CLOSE || at->close_on_exec) {
            file_release(at->file);
            map_remove(entries, at);
        }
    }
}
