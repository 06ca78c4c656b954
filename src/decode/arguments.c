/* A call's arguments as values, by what its row says of each. */
#include "decode/making.h"

const struct abi_type *value_argument_type(const struct abi_call *row, size_t position, const u64 slots[])
{
    const struct abi_type *type = row->arguments[position].type;

    if (type == &type_socket_option)
        return socket_option_type(abi_argument_value(row, 1, slots));
    if (type != &type_protocol)
        return type;
    u64 family = abi_argument_value(row, 0, slots);
    if (family == ABI_AF_INET || family == ABI_AF_INET6)
        return &type_ip_protocol;
    return family == ABI_AF_NETLINK ? &type_netlink_protocol : type;
}

static bool holds_several(const struct abi_argument *argument)
{
    bool counted = argument->method == CAPTURE_RETURNED || (argument->method == CAPTURE_COUNTED && !argument->sized);

    return counted && (abi_type_is_number(argument->type) || argument->type->kind == KIND_STRUCTURE);
}

static struct value *make_contents(const struct value_maker *maker, const struct abi_type *type, bool several,
                                   const struct blob *blob)
{
    struct value *value = several ? make_array(maker, type, span_of(blob)) : make_typed(maker, type, span_of(blob));

    return value_mark_shortfall(value, blob);
}

struct value *value_of_blob(const struct value_maker *maker, const struct blob *blob, const struct abi_type **type)
{
    const struct abi_call *row = maker->call->row;

    for (size_t i = 0; row && i < row->argument_count; i++) {
        const struct abi_argument *argument = &row->arguments[i];

        if (argument->method && argument->slot == blob->slot && abi_argument_blob(row, argument) == blob->type) {
            *type = argument->type;
            return make_contents(maker, *type, holds_several(argument), blob);
        }
    }
    *type = abi_type_of_blob(blob->type, maker->abi);
    if (!*type)
        return make_contents(maker, &type_binary, false, blob);
    bool is_element = abi_type_is_number(*type) || (*type)->kind == KIND_STRUCTURE;
    return make_contents(maker, *type,
                         is_element && (blob->type == BLOB_IOVEC || blob->length > abi_type_size(*type, maker->abi)),
                         blob);
}

/* What the argument points to on one side of the call; NULL if the trace does not have that. */
static struct value *make_side(const struct value_maker *maker, size_t position, bool at_exit)
{
    const struct call *call = maker->call;
    const struct abi_argument *argument = &call->row->arguments[position];
    const struct blob *blob = call_blob(call, position, at_exit);

    if (!blob || (!blob_is_whole(blob) && blob->length == 0))
        return NULL;
    struct value *value = make_contents(maker, argument->type, holds_several(argument), blob);
    if (value->kind == VALUE_NUMBER && value->type->kind == KIND_TIME)
        value_add_date(maker, value, (s64)value->number, 0, 0);
    if (value->kind == VALUE_NUMBER)
        value_wrap(value, "[", value->after ? arena_format(maker->arena, "%s]", value->after) : "]");
    return value;
}

/* Nothing need be copied of an array that is empty. */
static struct value *make_empty(const struct value_maker *maker, const struct abi_argument *argument)
{
    const struct call *call = maker->call;
    bool empty = argument->method == CAPTURE_RETURNED
                     ? call->returned && call->result == 0
                     : argument->method == CAPTURE_COUNTED && call_argument(call, argument->length) == 0;

    if (!empty || argument->sized)
        return NULL;
    struct span nothing = {"", 0};
    return holds_several(argument) ? make_array(maker, argument->type, nothing)
                                   : make_typed(maker, argument->type, nothing);
}

static struct value *make_pointee(const struct value_maker *maker, size_t position)
{
    const struct abi_argument *argument = &maker->call->row->arguments[position];

    if (argument->method >= CAPTURE_DATA)
        return make_transfer(maker, position);
    if (argument->method == CAPTURE_IOCTL && maker->style != STYLE_COMPLETE)
        return NULL;
    if (argument->method == CAPTURE_RETURNED && argument->type == &type_bytes &&
        !call_argument(maker->call, argument->length))
        return NULL; /* it only asks how much room is needed */
    struct value *before = make_side(maker, position, false), *after = make_side(maker, position, true);
    if (after && !before && argument->when & AT_ENTRY && argument->type != &type_pollfd &&
        argument->method != CAPTURE_IOCTL) {
        /* What the call left there must not pass for what it was given. */
        if (maker->style != STYLE_COMPLETE)
            return NULL;
        before = make_number(maker, &type_pointer, call_argument(maker->call, position));
    }
    if (!before || !after)
        return before ? before : after ? after : make_empty(maker, argument);
    if (maker->style == STYLE_COMPLETE)
        return make_change(maker, before, after);
    if (before->kind != VALUE_NUMBER || before->number == after->number)
        return before;
    if (argument->type != &type_socklen)
        return make_change(maker, before, after);
    return value_wrap(make_change(maker, value_wrap(before, NULL, NULL), value_wrap(after, NULL, NULL)), "[", "]");
}

static bool is_late(const struct abi_argument *argument)
{
    if (argument->method >= CAPTURE_DATA)
        return argument->type == &type_data_read || argument->method == CAPTURE_MMSGHDR;
    return argument->method && (!(argument->when & AT_ENTRY) || abi_type_is_number(argument->type)) &&
           argument->when != AT_ENTRY;
}

static struct value *make_argument(const struct value_maker *maker, size_t position)
{
    const struct call *call = maker->call;
    const struct abi_argument *argument = &call->row->arguments[position];
    u64 number = call_argument(call, position);
    struct value *value = NULL;

    if (!argument->method) {
        value = make_value(maker, VALUE_NUMBER, 0);
        value->type = value_argument_type(call->row, position, call->slots);
        value->number = number;
        value->file = maker->files ? call->files[position] : NULL;
        return value;
    }
    if (number)
        value = make_pointee(maker, position);
    if (!value)
        value = make_number(maker, argument->method == CAPTURE_IOCTL ? &type_hex : &type_pointer, number);
    value->flags |= is_late(argument) ? VALUE_LATE : 0;
    return value;
}

struct value *value_of_arguments(const struct value_maker *maker)
{
    static const char *const unnamed[] = {"arg1", "arg2", "arg3", "arg4", "arg5", "arg6"};
    const struct call *call = maker->call;
    struct value *arguments = make_value(maker, VALUE_STRUCTURE, call->entered ? 0 : VALUE_CUT);

    if (!call_has_arguments(call)) {
        size_t count = !call->entered ? 0 : call->row ? call->row->packed + 1U : COUNT_OF(unnamed);

        for (size_t i = 0; i < MINIMUM(count, COUNT_OF(unnamed)); i++)
            value_add(arguments, unnamed[i], make_number(maker, &type_hex64, call->entry.args[i]));
        return arguments;
    }
    for (size_t i = 0; i < call->row->argument_count; i++) {
        const struct abi_argument *argument = &call->row->arguments[i];

        if (!argument->condition_mask || call_argument(call, argument->condition) & argument->condition_mask)
            value_add(arguments, argument->name, make_argument(maker, i));
    }
    refine_arguments(maker, arguments);
    return arguments;
}
