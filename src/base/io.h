/* Whole reads and writes on descriptors, and the clocks. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/types.h"

/* Writes everything, waiting on a descriptor that would block. Returns -1 with errno set. */
int io_write_all(int fd, const void *bytes, size_t length);

/* Reads until `length` bytes or the end of the file. Returns the count, or -1 with errno set. */
ssize_t io_read_all(int fd, void *bytes, size_t length);

/* Closes *fd unless it is negative, and sets it to -1. Preserves errno. */
void io_close(int *fd);

/* The same on a thread of its own and of low priority, for a close that may be slow and that nothing waits for. */
void io_close_aside(int *fd);

/* Whether another open of the file holds a write lock on it. */
bool io_is_locked(int fd);

/* A clock's reading in nanoseconds. */
u64 io_clock(clockid_t clock);

/* Closes every descriptor above standard error but those in `kept`. */
void io_close_others(const int *kept, size_t count);

/* Opens /dev/null, until exec, on any of the three standard descriptors that is closed, so that no file lands there. */
void io_fill_standard(void);
