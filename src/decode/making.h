/* What the files that build values share. */
#pragma once

#include "abi/values.h"
#include "decode/value.h"

/* Bytes of the traced process. Reading past their end gives zeros. */
struct span {
    const char *bytes;
    size_t length;
};

static inline struct span span_of(const struct blob *blob)
{
    return (struct span){blob->bytes, blob->length};
}

static inline struct span span_from(struct span span, size_t offset)
{
    offset = MINIMUM(offset, span.length);
    return (struct span){span.bytes + offset, span.length - offset};
}

static inline struct span span_part(struct span span, size_t offset, size_t length)
{
    span = span_from(span, offset);
    return (struct span){span.bytes, MINIMUM(span.length, length)};
}

u64 span_number(const struct value_maker *maker, struct span span, size_t offset, const struct abi_type *type);

struct value *make_value(const struct value_maker *maker, enum value_kind kind, u32 flags);
struct value *make_number(const struct value_maker *maker, const struct abi_type *type, u64 number);
struct value *make_word(const struct value_maker *maker, const char *word);
struct value *make_text(const struct value_maker *maker, struct span span, u32 flags);

/* Text up to a NUL or the span's end. */
struct value *make_string(const struct value_maker *maker, struct span span);
struct value *make_change(const struct value_maker *maker, struct value *before, struct value *after);

/* One value of the type, and as many as the span holds. */
struct value *make_typed(const struct value_maker *maker, const struct abi_type *type, struct span span);
struct value *make_array(const struct value_maker *maker, const struct abi_type *type, struct span span);

/* Each returns the child. */
struct value *value_add(struct value *parent, const char *name, struct value *child);
struct value *value_add_number(const struct value_maker *maker, struct value *parent, const char *name,
                               const struct abi_type *type, struct span span, size_t offset);
struct value *value_wrap(struct value *value, const char *before, const char *after);

/* These do nothing if the parent has no such child. */
void value_remove(struct value *parent, const char *name);
void value_replace(struct value *parent, const char *name, struct value *child);

/* The number in a child, or 0. */
u64 value_number(const struct value *parent, const char *name);

/* Marks a value as cut if its blob is not whole. */
struct value *value_mark_shortfall(struct value *value, const struct blob *blob);

/* Puts a date in a comment after the value, unless it is 0. */
void value_add_date(const struct value_maker *maker, struct value *value, s64 seconds, u64 fraction, unsigned digits);

/* Adjusts a structure whose fields' meanings depend on each other. In refine_structures.c. */
void refine_structure(const struct value_maker *maker, struct value *value);

/* The same for a call's arguments. In refine_calls.c. */
void refine_arguments(const struct value_maker *maker, struct value *arguments);

/* The types that no table can describe: in special.c, special_network.c and messages.c. */
struct value *make_special(const struct value_maker *maker, const struct abi_type *type, struct span span);
struct value *make_sockaddr(const struct value_maker *maker, struct span span);
struct value *make_control(const struct value_maker *maker, struct span span);
struct value *make_option_value(const struct value_maker *maker, struct span span);
struct value *make_ifreq(const struct value_maker *maker, struct span span);
const struct abi_type *socket_option_type(u64 level);

/* An argument that holds I/O data, in a buffer, a vector or messages; NULL if that is not in the trace. */
struct value *make_transfer(const struct value_maker *maker, size_t position);
