/* Text files that people type, read the same however they were saved. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Appends the bytes as UTF-8 with LF line ends and no byte-order mark. A mark selects UTF-8, UTF-16 or UTF-32; bytes
 * without one are kept as they are. Returns -1, naming `name` and the line, for a NUL or a broken UTF-16 or UTF-32.
 */
int text_decode(struct buffer *out, const void *bytes, size_t length, const char *name, struct error *error);

/* The same for a file of at most `limit` bytes. */
int text_read_file(struct buffer *out, const char *path, size_t limit, struct error *error);
