/*
 * The files that processes map, each opened once and held, so that its names outlive the process, its container and
 * the file's own name. A zeroed cache is empty and ready.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct elf_file;

/* A range of a process's memory, as /proc/PID/maps or the kernel's mmap record tells it. */
struct mapped_range {
    u64 start, end, offset;
    u64 device, inode; /* 0 if unknown: then whatever has the path now is believed */
    const char *path;  /* in the process's root; "[vdso]" is known too, and anything else is no file */
};

struct file_cache {
    struct map files; /* struct elf_file *, by device and inode */
    struct map roots; /* a descriptor, by mount and inode */
};

/* The file behind a range of a process that may have ended, or NULL with errno set. Nothing is read from it yet. */
struct elf_file *file_cache_obtain(struct file_cache *cache, pid_t pid, const struct mapped_range *range);

/* A file by its path, or NULL with errno set. An absolute one is in the process's root, and any other starts here. */
struct elf_file *file_cache_open(struct file_cache *cache, pid_t pid, const char *path);

/* The root of a process, for root_open(), held by the cache; ROOT_OWN if it is ours or cannot be had. */
int file_cache_root(struct file_cache *cache, pid_t pid);

void file_cache_free(struct file_cache *cache);
