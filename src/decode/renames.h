/*
 * Keeps open files' names true when they, or folders above them, are renamed. A rename is only noted, and a file
 * catches up when it is next used, so neither costs more for the number of files. A zeroed struct is ready.
 */
#pragma once

#include "decode/file.h"

/* With this many kept, the owner has every file catch up, and then forgets them. */
#define RENAMES_KEPT 16384

struct renames {
    struct map by_name; /* the old one, to the latest of its renames */
    u64 count;          /* of all so far; a file's `renames` is this count as of its name */
    size_t kept;
};

void renames_forget(struct renames *renames);
void renames_free(struct renames *renames);

/* Both paths are absolute. */
void renames_add(struct renames *renames, const char *from, const char *to, bool swapped);

void renames_apply(const struct renames *renames, struct file *file);

/* Accepts NULL, and returns the file. */
static inline struct file *renames_follow(const struct renames *renames, struct file *file)
{
    if (file && UNLIKELY(file->renames != renames->count))
        renames_apply(renames, file);
    return file;
}
