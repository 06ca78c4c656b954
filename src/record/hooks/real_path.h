/* The path of an open file, for the ptrace recorder. real_path.bpf.h is the kernel's. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "record/hooks/blob.h"

static inline void real_path_emit(struct traced *thread, int fd)
{
    char link[64], path[PATH_MAX];
    struct ring_writer writer;

    if (fd == ABI_AT_FDCWD)
        snprintf(link, sizeof(link), "/proc/%u/cwd", thread->header.tid);
    else
        snprintf(link, sizeof(link), "/proc/%u/fd/%d", thread->header.tid, fd);
    ssize_t length = readlink(link, path, sizeof(path));
    if (length <= 0 || length == sizeof(path) || *path != '/' || !ring_resume(&writer, thread->claim) ||
        !blob_begin(thread, BLOB_REAL_PATH, NO_ARG, BLOB_AT_EXIT, length, 0))
        return;
    thread->blob.fd = fd;
    struct record_blob *fragment = fragment_start(&writer, thread, length);
    if (!fragment)
        return;
    char *to = (char *)(fragment + 1);
    for (const char *end = path + length, *slash; end > path; end = slash) {
        slash = memrchr(path, '/', end - path);
        to = mempcpy(to, slash + 1, end - slash - 1);
        *to++ = '\0';
    }
    fragment->state = BLOB_AT_EXIT;
    fragment_commit(&writer, thread, fragment, length);
}
