/* Names for the addresses in stacks and symbols. Each takes a value of one of the opaque types, as words. */
#pragma once

#include "d/run/user_names.h"

struct d_names {
    struct d_compiler *compiler;
    struct d_user_names user;
};

/* Makes values that print alike equal: a function's addresses become its first, and a stack loses the tracer's frames.
 */
void d_names_canonical(struct d_names *names, const struct d_type *type, u64 *words);

/* The frames of a stack, innermost first, or the one address of a symbol. Returns how many there are. */
size_t d_names_frames(struct d_names *names, const struct d_type *type, const u64 *words, const u64 **frames);

/* Appends the name of one of those addresses, in the form that the type calls for, and safe for a terminal. */
void d_names_print(struct d_names *names, struct buffer *out, const struct d_type *type, const u64 *words, u64 address);
