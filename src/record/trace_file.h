/*
 * Where a trace is written. A regular file is made without a name, and takes the place of an older trace only when the
 * recording has started, so nothing that goes wrong before then destroys one. It is locked while it is written.
 */
#pragma once

#include <sys/stat.h>

#include "record/identity.h"

struct trace_file {
    int fd;
    int folder;      /* -1 unless it is a regular file with a name */
    int watcher;     /* of a spool: its reader's descriptor, whose offset tells what can be freed; else -1 */
    int old;         /* the trace to be replaced, locked until it is; else -1 */
    char *name;      /* in the folder */
    char *path;      /* for people */
    char *temporary; /* the name that `fd` has for now, where files cannot be made without one */
    const struct identity *owner; /* whose rights made it; NULL for the caller's */
    bool regular;
    bool installed;
    bool replacing; /* the name is, or was, another file's */
};

/* Opens `path`, or standard output for "-". It is made with `owner`'s rights if that is not NULL and they suffice. */
int trace_file_open(struct trace_file *file, const char *path, bool append, const struct identity *owner,
                    struct error *error);

/* Makes a private file without a name, for a live view, and returns a descriptor to read it by. */
int trace_file_open_spool(struct trace_file *file, struct error *error);

/* Gives the file its name, unless it has it. */
int trace_file_install(struct trace_file *file, struct error *error);

/* Replaces the file with a copy of its bytes from `start` to `end`. */
int trace_file_trim(struct trace_file *file, u64 start, u64 end, struct error *error);

/* Closes this process's descriptors. With `discard`, a file that was never installed is removed. */
void trace_file_close(struct trace_file *file, bool discard);

/* The path from the root by which a trace at `path` is known, to free. */
char *trace_file_absolute(const char *path);

/* Whether a collector is writing to the regular file at `path`, whose status it sets. */
bool trace_file_is_busy(const char *path, struct stat *status);
