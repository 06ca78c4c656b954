/* The files that lkst writes: mode 0600, and whole or not there at all. */
#pragma once

#include "base/error.h"

struct new_file {
    int fd;
    const char *path;
    int folder;      /* -1 for standard output ("-"), a pipe or a device */
    char *temporary; /* its name for now, if it has one */
};

int new_file_open(struct new_file *output, const char *path, struct error *error);

/* Puts the file in place if `result` is 0, and else removes it. With `durable` it survives a crash. Returns the result.
 */
int new_file_close(struct new_file *output, int result, bool durable, struct error *error);

/* Makes a folder for root alone, with its parents, unless it exists. */
int files_make_folder(const char *folder, struct error *error);

/*
 * A path, to free, that is not yet taken: FOLDER/PREFIX-20260102T030405.678Z[-LABEL].out. It sorts after the others
 * even if the clock was set back, or the newest file would be the first to be removed.
 */
char *files_name(const char *folder, const char *prefix, const char *label);

/* Removes the oldest files so named until at most `count` remain, of `size` bytes in all. It keeps the newest. */
void files_prune(const char *folder, const char *prefix, u64 count, u64 size);
