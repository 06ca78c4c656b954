/* Arguments that hold I/O data. The trace has the data joined, and the vector or header apart from it. */
#include "decode/making.h"

struct transfer {
    const struct value_maker *maker;
    enum blob_type data_type;
    size_t index; /* of the message */
};

static const struct blob *transfer_blob(const struct transfer *transfer, enum blob_type type)
{
    return call_blob_of_type(transfer->maker->call, type, transfer->index);
}

/* The text of `length` bytes of the data, from `offset`; NULL if the trace has none of them. */
static struct value *make_data(const struct transfer *transfer, const struct blob *data, u64 offset, u64 length)
{
    const struct value_maker *maker = transfer->maker;

    if (length == 0)
        return make_text(maker, (struct span){"", 0}, 0);
    if (!data || (data->length <= offset && data->state & BLOB_FAULT))
        return NULL;
    struct value *text = make_text(maker, span_part(span_of(data), offset, length), 0);
    if (text->length < length) {
        text->flags |= VALUE_CUT;
        text->number = length;
        text->shortfall = blob_is_whole(data) ? "cut" : blob_shortfall(data);
    }
    return text;
}

/* `moved` is how many bytes a read gave. A write shows all that it was offered. */
static struct value *make_vector(const struct transfer *transfer, u64 moved)
{
    const struct blob *vector = transfer_blob(transfer, BLOB_IOVEC);
    const struct blob *data = transfer_blob(transfer, transfer->data_type);
    u64 offset = 0, left = transfer->data_type == BLOB_DATA_READ ? moved : ~0ULL;

    if (!vector || (!vector->length && vector->full))
        return NULL;
    struct value *array = make_array(transfer->maker, &type_iovec, span_of(vector));
    for (struct value *segment = array->first; segment; segment = segment->next) {
        u64 length = MINIMUM(value_number(segment, "iov_len"), left);
        struct value *text = value_number(segment, "iov_base") ? make_data(transfer, data, offset, length) : NULL;

        if (text)
            value_replace(segment, "iov_base", text);
        offset += length;
        left -= length;
    }
    return value_mark_shortfall(array, vector);
}

static void fill_header(const struct transfer *transfer, struct value *header, u64 moved)
{
    const struct value_maker *maker = transfer->maker;
    const struct blob *name = transfer_blob(transfer, BLOB_SOCKADDR), *control = transfer_blob(transfer, BLOB_CONTROL);
    struct value *vector = make_vector(transfer, moved);

    if (name && name->length >= 2)
        value_replace(header, "msg_name", make_sockaddr(maker, span_of(name)));
    if (vector)
        value_replace(header, "msg_iov", vector);
    if (control && control->length)
        value_replace(header, "msg_control", value_mark_shortfall(make_control(maker, span_of(control)), control));
    else if (!value_number(header, "msg_controllen") && maker->style != STYLE_COMPLETE)
        value_remove(header, "msg_control");
}

/* The header of a message that is received is in the trace twice, if the recorder copied it at the entry too. */
static const struct blob *first_header(const struct call *call)
{
    for (size_t i = 0; i < call->blob_count; i++)
        if (call->blobs[i].type == BLOB_MSGHDR && !(call->blobs[i].state & BLOB_AT_EXIT))
            return &call->blobs[i];
    return NULL;
}

static struct value *make_message(const struct transfer *transfer)
{
    const struct value_maker *maker = transfer->maker;
    const struct call *call = maker->call;
    const struct blob *blob = transfer_blob(transfer, BLOB_MSGHDR), *given = first_header(call);

    if (!blob || !blob_is_whole(blob))
        return NULL;
    struct value *header = make_typed(maker, &type_msghdr, span_of(blob));
    struct value *length = value_find(header, "msg_namelen");
    if (!length)
        return NULL;
    if (transfer->data_type == BLOB_DATA_READ && (!call->returned || call_errno(call))) {
        struct value *only = make_value(maker, VALUE_STRUCTURE, 0);

        value_add(only, length->name, length);
        return only;
    }
    fill_header(transfer, header, (u64)call->result);
    struct value *before = given ? value_find(make_typed(maker, &type_msghdr, span_of(given)), length->name) : NULL;
    if (before && before->number != length->number && maker->style != STYLE_COMPLETE)
        value_replace(header, length->name, make_change(maker, before, make_number(maker, &type_int, length->number)));
    return header;
}

static struct value *make_messages(struct transfer *transfer)
{
    const struct value_maker *maker = transfer->maker;
    struct value *array = make_value(maker, VALUE_ARRAY, 0);

    for (const struct blob *blob; (blob = transfer_blob(transfer, BLOB_MMSGHDR)) && blob_is_whole(blob);
         transfer->index++) {
        struct value *element = value_add(array, NULL, make_typed(maker, &type_mmsghdr, span_of(blob)));
        struct value *header = value_find(element, "msg_hdr");

        if (header)
            fill_header(transfer, header, value_number(element, "msg_len"));
    }
    if (maker->call->returned && (s64)transfer->index < maker->call->result) {
        array->flags |= VALUE_CUT;
        array->shortfall = "cut";
    }
    return array->first ? array : NULL;
}

struct value *make_transfer(const struct value_maker *maker, size_t position)
{
    const struct call *call = maker->call;
    const struct abi_argument *argument = &call->row->arguments[position];
    struct transfer transfer = {maker, argument->type->blob};
    bool reads = transfer.data_type == BLOB_DATA_READ;

    if (argument->method == CAPTURE_MSGHDR)
        return make_message(&transfer);
    if (argument->method == CAPTURE_MMSGHDR)
        return make_messages(&transfer);
    if (reads && (!call->returned || call_errno(call)))
        return NULL;
    if (argument->method == CAPTURE_IOVEC)
        return make_vector(&transfer, (u64)call->result);
    u64 room = call_argument(call, argument->length);
    return make_data(&transfer, transfer_blob(&transfer, transfer.data_type), 0,
                     reads ? MINIMUM((u64)call->result, room) : room);
}
