#include "decode/renames.h"

#include <stdlib.h>

#include "base/memory.h"

struct rename {
    struct rename *earlier; /* of the same old name */
    u64 number;
    char to[];
};

void renames_forget(struct renames *renames)
{
    MAP_EACH(&renames->by_name, struct rename *, latest)
        for (struct rename *rename; (rename = *latest); free(rename))
            *latest = rename->earlier;
    map_free(&renames->by_name);
    renames->kept = 0;
}

void renames_free(struct renames *renames)
{
    renames_forget(renames);
    *renames = (struct renames){0};
}

static size_t without_last_slash(const char *path)
{
    size_t length = strlen(path);

    return length - (length > 1 && path[length - 1] == '/');
}

static void keep(struct renames *renames, const char *from, const char *to)
{
    struct rename **latest = map_obtain(&renames->by_name, from, without_last_slash(from), sizeof(*latest));
    struct rename *rename = memory_new(sizeof(*rename) + strlen(to) + 1);

    rename->earlier = *latest;
    rename->number = renames->count;
    memcpy(rename->to, to, without_last_slash(to));
    *latest = rename;
    renames->kept++;
}

void renames_add(struct renames *renames, const char *from, const char *to, bool swapped)
{
    renames->count++;
    keep(renames, from, to);
    if (swapped)
        keep(renames, to, from);
}

/* The first rename that the file has missed, of itself or of a folder whose name is its first *length bytes. */
static const struct rename *first_missed(const struct renames *renames, const struct file *file, size_t *length)
{
    const struct rename *first = NULL;

    for (const char *end = file->name; *end && (end = strchrnul(end + 1, '/'));) {
        struct rename *const *latest = map_find(&renames->by_name, file->name, end - file->name);

        for (const struct rename *at = latest ? *latest : NULL; at && at->number > file->renames; at = at->earlier) {
            if (!first || at->number < first->number) {
                first = at;
                *length = end - file->name;
            }
        }
    }
    return first;
}

void renames_apply(const struct renames *renames, struct file *file)
{
    const struct rename *rename;
    size_t length = 0;

    while (file->kind == FILE_PATH && strlen(file->name) <= FILE_NAME_LIMIT &&
           (rename = first_missed(renames, file, &length))) {
        char *name = memory_format("%s%s", rename->to, file->name + length);
        u32 names = 1; /* a rename follows no link in its last name */

        for (const char *at = file->name + length; *at; at++)
            names += *at == '/';
        file->solid = MINIMUM(file->solid, names);
        free(file->name);
        file->name = name;
        file->context = NULL;
        file->renames = rename->number;
    }
    file->renames = renames->count;
}
