/* Memory with one owner, released all at once. A zeroed arena is empty and ready. */
#pragma once

#include "base/types.h"

struct arena {
    struct arena_block *block;
    size_t used; /* of the newest block */
};

/* Zeroed memory, aligned for any type. */
void *arena_new(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* A copy of the bytes with a NUL after them. */
char *arena_copy(struct arena *arena, const void *bytes, size_t length) __attribute__((returns_nonnull));
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));

/* Forgets every allocation and keeps one block for the next. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
