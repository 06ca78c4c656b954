/*
 * Joins paths as text. "a/.." is another folder than "." if `a` is a symbolic link, so ".." takes a name away only if
 * that is *solid*: known to be no link. A path's count of solid names runs back from its end.
 */
#pragma once

#include "base/buffer.h"

/* The count of a path that the kernel resolved. */
#define PATH_ALL_SOLID (1U << 30)

/*
 * Appends `path`, after `directory` if it is relative and that is not NULL, without ".". `solid` is the directory's
 * count. Returns the result's, in which the last name is solid if `ends_solid` says so.
 */
u32 path_join(struct buffer *out, const char *directory, u32 solid, const char *path, size_t length, bool ends_solid);

/* The same as if there were no links. It is for matching, and may name another file. */
void path_flatten(struct buffer *out, const char *directory, const char *path, size_t length);

/*
 * The descriptor of the process `pid` that a path begins with, as /proc/self/fd/3/a and /dev/stdout do; or -1. Sets
 * *used to where the rest of the path starts.
 */
s64 path_descriptor(const char *path, size_t length, u32 pid, size_t *used);
