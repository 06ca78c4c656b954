/* Output files that hold traced text, and so are for their owner alone. */
#pragma once

#include "base/error.h"

/* Opens `path` for writing. A regular file is emptied and given mode 0600, whether or not it was there. */
int private_file_create(const char *path, struct error *error);

/* Makes a file in `folder` that has no name, so that it goes with its process. Returns -1 with errno set. */
int private_file_nameless(const char *folder, int flags);

/* Gives a file made with O_TMPFILE a name that is free. Returns -1 with errno set. */
int private_file_link(int fd, int folder, const char *name);

/* Whether writing `output` would destroy `input`, which is "-" for standard input. Either may be NULL. */
bool private_file_is_input(const char *output, const char *input);
