#include "decode/call.h"

#include "decode/file.h"

void call_print_name(struct buffer *out, const struct call *call)
{
    if (call->row) {
        buffer_add(out, call->row->name, call->row->name_length);
        return;
    }
    buffer_char(out, '[');
    buffer_signed(out, (s32)call->number);
    buffer_char(out, ']');
}

const struct blob *call_blob(const struct call *call, size_t position, bool at_exit)
{
    if (!call->row || position >= call->row->argument_count || !call->row->arguments[position].method)
        return NULL;
    const struct abi_argument *argument = &call->row->arguments[position];
    u16 type = abi_argument_blob(call->row, argument);

    /* From the end: a path that could not be read at the entry is read again later. */
    for (size_t i = call->blob_count; i-- > 0;) {
        const struct blob *blob = &call->blobs[i];
        bool same_argument = blob->slot == argument->slot || type == BLOB_SOCKLEN;

        if (blob->type == type && same_argument && !(blob->state & BLOB_AT_EXIT) == !at_exit)
            return blob;
    }
    return NULL;
}

const struct blob *call_blob_of_type(const struct call *call, enum blob_type type, size_t index)
{
    for (size_t i = call->blob_count; i-- > 0;)
        if (call->blobs[i].type == type && call->blobs[i].index == index)
            return &call->blobs[i];
    return NULL;
}

int call_path_position(const struct call *call, size_t nth)
{
    for (int position = 0; call->row && position < call->row->argument_count; position++)
        if (call->row->arguments[position].type == &type_path && nth-- == 0)
            return position;
    return -1;
}

bool call_path(const struct call *call, size_t position, struct buffer *out)
{
    if (!call_has_arguments(call) || position >= call->row->argument_count)
        return false;
    const struct blob *path = call_blob(call, position, false);
    bool beside_descriptor = position > 0 && call->row->arguments[position - 1].type == &type_dirfd;
    const struct file *base = beside_descriptor ? call->files[position - 1] : call->directory;

    if (beside_descriptor && base &&
        (path ? path->length == 0 && blob_is_whole(path) : !call_argument(call, position))) {
        buffer_text(out, base->name);
        return true;
    }
    if (!path || !blob_is_whole(path) || path->length == 0)
        return false;
    file_join(out, base && base->kind == FILE_PATH ? base->name : NULL, path->bytes,
              strnlen(path->bytes, path->length));
    return true;
}

const char *blob_shortfall(const struct blob *blob)
{
    if (blob->broken)
        return "lost";
    if (blob->state & BLOB_FAULT)
        return "fault";
    if (blob->state & BLOB_SHED)
        return "shed";
    return blob_is_whole(blob) ? NULL : "cut";
}
