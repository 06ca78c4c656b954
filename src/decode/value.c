/* Building blocks, and values of the types that tables describe. */
#include "decode/making.h"

u64 span_number(const struct value_maker *maker, struct span span, size_t offset, const struct abi_type *type)
{
    span = span_from(span, offset);
    return span.length >= abi_type_size(type, maker->abi) ? abi_type_load(type, maker->abi, span.bytes) : 0;
}

struct value *make_value(const struct value_maker *maker, enum value_kind kind, u32 flags)
{
    struct value *value = arena_new(maker->arena, sizeof(*value));

    value->kind = kind;
    value->flags = flags;
    return value;
}

struct value *make_number(const struct value_maker *maker, const struct abi_type *type, u64 number)
{
    struct value *value = make_value(maker, VALUE_NUMBER, 0);

    value->type = type;
    value->number = number;
    if (type->kind == KIND_FD && maker->files && (s64)number >= 0)
        value->file = file_context_find(maker->files, (s64)number);
    return value;
}

struct value *make_text(const struct value_maker *maker, struct span span, u32 flags)
{
    struct value *value = make_value(maker, VALUE_TEXT, flags);

    value->bytes = span.bytes;
    value->number = value->length = span.length;
    return value;
}

struct value *make_word(const struct value_maker *maker, const char *word)
{
    struct value *value = make_text(maker, (struct span){word, strlen(word)}, 0);

    value->kind = VALUE_WORD;
    return value;
}

struct value *make_string(const struct value_maker *maker, struct span span)
{
    return make_text(maker, (struct span){span.bytes, span.length ? strnlen(span.bytes, span.length) : 0}, VALUE_WHOLE);
}

struct value *make_change(const struct value_maker *maker, struct value *before, struct value *after)
{
    struct value *change = make_value(maker, VALUE_CHANGE, 0);

    value_add(change, "before", before);
    value_add(change, "after", after);
    return change;
}

struct value *value_add(struct value *parent, const char *name, struct value *child)
{
    child->name = name;
    child->next = NULL;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    return parent->last = child;
}

struct value *value_add_number(const struct value_maker *maker, struct value *parent, const char *name,
                               const struct abi_type *type, struct span span, size_t offset)
{
    struct value *number = make_number(maker, type, span_number(maker, span, offset, type));

    if (offset + abi_type_size(type, maker->abi) <= span.length)
        return value_add(parent, name, number);
    parent->flags |= VALUE_CUT;
    return number;
}

struct value *value_wrap(struct value *value, const char *before, const char *after)
{
    value->before = before;
    value->after = after;
    return value;
}

struct value *value_find(const struct value *parent, const char *name)
{
    for (struct value *child = parent ? parent->first : NULL; child; child = child->next)
        if (child->name && strcmp(child->name, name) == 0)
            return child;
    return NULL;
}

void value_remove(struct value *parent, const char *name)
{
    struct value *child = value_find(parent, name), *previous = NULL;

    if (!child)
        return;
    for (struct value *at = parent->first; at != child; at = at->next)
        previous = at;
    *(previous ? &previous->next : &parent->first) = child->next;
    if (parent->last == child)
        parent->last = previous;
}

void value_replace(struct value *parent, const char *name, struct value *child)
{
    struct value *old = value_find(parent, name);

    if (!old)
        return;
    child->name = old->name;
    child->next = old->next;
    child->flags |= old->flags & VALUE_LATE;
    *old = *child;
}

u64 value_number(const struct value *parent, const char *name)
{
    const struct value *child = value_find(parent, name);

    return child && child->kind == VALUE_NUMBER ? child->number : 0;
}

struct value *value_mark_shortfall(struct value *value, const struct blob *blob)
{
    if (blob_is_whole(blob))
        return value;
    value->flags |= VALUE_CUT;
    value->shortfall = blob_shortfall(blob);
    if (value->kind == VALUE_TEXT)
        value->number = MAXIMUM(blob->full, value->length);
    return value;
}

void value_add_date(const struct value_maker *maker, struct value *value, s64 seconds, u64 fraction, unsigned digits)
{
    struct buffer date = {0};

    if (!value || (!seconds && !fraction) || fraction >= SECOND || maker->style == STYLE_COMPLETE)
        return;
    value_print_date(&date, seconds, fraction, digits);
    if (date.length)
        value->after = arena_format(maker->arena, " /* %s */", buffer_string(&date));
    buffer_free(&date);
}

struct value *make_array(const struct value_maker *maker, const struct abi_type *type, struct span span)
{
    struct value *array = make_value(maker, VALUE_ARRAY, 0);
    size_t size = abi_type_size(type, maker->abi);

    for (size_t at = 0; at + size <= span.length; at += size)
        value_add(array, NULL, make_typed(maker, type, span_part(span, at, size)));
    return array;
}

static struct value *make_field(const struct value_maker *maker, const struct abi_field *field, struct span span)
{
    if (!field->count)
        return make_typed(maker, field->type, span);
    if (field->type->kind == KIND_TEXT)
        return make_string(maker, span);
    struct value *array = make_array(maker, field->type, span);
    array->flags |= VALUE_WHOLE;
    return array;
}

static bool span_is_zero(struct span span)
{
    for (size_t i = 0; i < span.length; i++)
        if (span.bytes[i])
            return false;
    return true;
}

/* Fields past the span's end are left out: structures that state their size have grown over the years. */
static struct value *make_structure(const struct value_maker *maker, const struct abi_type *type, struct span span)
{
    struct value *structure = make_value(maker, VALUE_STRUCTURE, 0);

    structure->type = type;
    for (const struct abi_field *field = type->fields; field < type->fields + type->count; field++) {
        size_t size = abi_type_size(field->type, maker->abi) * MAXIMUM(field->count, 1);
        struct span part = span_part(span, field->offset[abi_layout(maker->abi)], size);

        if (field->flags & FIELD_VERBOSE && maker->style == STYLE_BRIEF)
            structure->flags |= VALUE_CUT;
        else if (part.length == size &&
                 !(field->flags & FIELD_OPTIONAL && maker->style != STYLE_COMPLETE && span_is_zero(part)))
            value_add(structure, field->name, make_field(maker, field, part));
    }
    if (type == &type_msgbuf)
        value_add(structure, "mtext", make_text(maker, span_from(span, abi_type_size(type, maker->abi)), 0));
    refine_structure(maker, structure);
    return structure;
}

struct value *make_typed(const struct value_maker *maker, const struct abi_type *type, struct span span)
{
    switch (type->kind) {
    case KIND_TEXT:
        return make_text(maker, span, type == &type_text ? 0 : VALUE_WHOLE);
    case KIND_BYTES:
        return make_text(maker, span, 0);
    case KIND_BINARY:
        return make_text(maker, span, VALUE_BINARY);
    case KIND_STRUCTURE:
        return make_structure(maker, type, span);
    case KIND_ARRAY:
        return make_array(maker, type->element, span_part(span, 0, abi_type_size(type, maker->abi)));
    case KIND_SPECIAL:
        return make_special(maker, type, span);
    default:
        if (span.length < abi_type_size(type, maker->abi))
            return make_text(maker, span, VALUE_BINARY);
        return make_number(maker, type, span_number(maker, span, 0, type));
    }
}

struct value *value_of_strings(const struct value_maker *maker, const char *bytes, size_t length)
{
    struct value *array = make_value(maker, VALUE_ARRAY, 0);

    for (size_t at = 0; at < length; at += array->last->length + 1) {
        size_t size = strnlen(bytes + at, length - at);

        value_add(array, NULL, make_text(maker, (struct span){bytes + at, size}, at + size == length ? VALUE_CUT : 0));
    }
    return array;
}
