#include "decode/call.h"

#include "abi/values.h"
#include "decode/file.h"
#include "decode/path.h"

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

bool call_opens(const struct call *call, u64 *flags)
{
    const struct blob *how;

    switch (call_has_arguments(call) ? call->row->id : CALL_UNKNOWN) {
    case CALL_open:
        *flags = call_argument(call, 1);
        return true;
    case CALL_openat:
    case CALL_open_by_handle_at:
        *flags = call_argument(call, 2);
        return true;
    case CALL_openat2:
        if ((how = call_blob_of_type(call, BLOB_OPEN_HOW, 0)))
            abi_field_load(&type_open_how, call->abi, "flags", how->bytes, how->length, flags);
        return true;
    case CALL_creat:
        *flags = ABI_O_WRONLY | ABI_O_CREAT | ABI_O_TRUNC;
        return true;
    case CALL_open_tree:
    case CALL_open_tree_attr:
        *flags = ABI_O_PATH | (call_argument(call, 2) & ABI_O_CLOEXEC);
        return true;
    default:
        return false;
    }
}

/* Whether the call opened its path in a way that fails for a symbolic link. */
static bool refused_links(const struct call *call)
{
    u64 flags = 0, no_follow;

    return call->returned && !call_errno(call) && call_opens(call, &flags) &&
           abi_constant_value(&type_open_flags, call->abi, "O_NOFOLLOW", &no_follow) && flags & no_follow;
}

bool call_path(const struct call *call, size_t position, struct buffer *out, u32 *solid)
{
    if (!call_has_arguments(call) || position >= call->row->argument_count)
        return false;
    const struct blob *path = call_blob(call, position, false);
    bool beside_descriptor = position > 0 && call->row->arguments[position - 1].type == &type_dirfd;
    const struct file *base = beside_descriptor ? call->files[position - 1] : call->directory;
    bool is_empty = path ? path->length == 0 && blob_is_whole(path) : !call_argument(call, position);
    const struct file *itself = beside_descriptor && is_empty ? base : call->files[position];

    if (itself) {
        buffer_text(out, itself->name);
        if (solid)
            *solid = itself->solid;
        return true;
    }
    if (!path || !blob_is_whole(path) || path->length == 0)
        return false;
    base = base && base->kind == FILE_PATH ? base : NULL;
    u32 count = path_join(out, base ? base->name : NULL, base ? base->solid : 0, path->bytes,
                          strnlen(path->bytes, path->length), solid && refused_links(call));
    if (solid)
        *solid = count;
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
