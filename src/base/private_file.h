/* Output files that hold traced text, and so are for their owner alone. */
#pragma once

#include "base/error.h"

/* Opens `path` for writing. A regular file is emptied and given mode 0600, whether or not it was there. */
int private_file_create(const char *path, struct error *error);

/* Makes a file in `folder` that has no name, so that it goes with its process. Returns -1 with errno set. */
int private_file_nameless(const char *folder, int flags);

/*
 * Makes a file in the open folder that is to get its name later. Where the file system lacks O_TMPFILE it has a hidden
 * one meanwhile, made from `command`, which *temporary then holds. Returns -1 with errno set.
 */
int private_file_begin(int folder, int flags, const char *command, char **temporary);

/* Gives such a file `name`, in place of whatever has it. After a failure *temporary may hold a name to remove. */
int private_file_replace(int fd, int folder, const char *name, const char *command, char **temporary);

/* Gives a file made with O_TMPFILE a name that is free. Returns -1 with errno set. */
int private_file_link(int fd, int folder, const char *name);

/* Whether writing `output` would destroy `input`, which is "-" for standard input. Either may be NULL. */
bool private_file_is_input(const char *output, const char *input);
