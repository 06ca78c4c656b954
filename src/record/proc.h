/* Small questions to /proc. */
#pragma once

#include <dirent.h>

#include "base/buffer.h"

/* Whether /proc shows this process's own pid namespace. If not, its numbers name other processes. */
bool proc_is_ours(void);

/* Replaces the buffer's contents with /proc/ID/NAME, or with the target of that link. Returns -1 with errno set. */
int proc_read(struct buffer *out, u32 id, const char *name);
int proc_read_link(struct buffer *out, u32 id, const char *name);

/* What follows "Key:" and its blanks in a file such as status, up to the end of the text; or "". */
const char *proc_field(struct buffer *text, const char *key);

/* A numeric field of a stat file, counted from 1 as in proc(5); the state, field 3, gives its letter. */
u64 proc_stat_field(struct buffer *text, int field);

/* Opens /proc/ID/NAME, or /proc itself if `name` is NULL, for proc_next. */
DIR *proc_list(u32 id, const char *name);

/* The next entry that is a number. At the end it closes the folder and returns false. `folder` may be NULL. */
bool proc_next(DIR *folder, u32 *number);

int proc_open_pidfd(u32 pid);

/* The number under which /proc shows a pidfd's process; 0 if it has been reaped. */
u32 proc_id_of_pidfd(int pidfd);
