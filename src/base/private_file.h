/* Output files that hold traced text, and so are for their owner alone. */
#pragma once

#include "base/error.h"

/* Opens `path` for writing. A regular file is emptied and given mode 0600, whether or not it was there. */
int private_file_create(const char *path, struct error *error);

/* Whether writing `output` would destroy `input`, which is "-" for standard input. Either may be NULL. */
bool private_file_is_input(const char *output, const char *input);
