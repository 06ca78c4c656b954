/*
 * Socket ends, and descriptors passed through Unix sockets. Two sockets are known to be joined if they came from one
 * socketpair, or if one was accepted while the other was the oldest traced socket connecting to that address.
 */
#include <arpa/inet.h>
#include <stdlib.h>

#include "abi/values.h"
#include "base/memory.h"
#include "decode/path.h"
#include "decode/socket.h"
#include "decode/tracker.h"

#define ADDRESS_LIMIT 4096
#define WAITING_LIMIT 64

struct address {
    struct passage *datagrams;
    struct file *waiting[WAITING_LIMIT];
    size_t waiting_count;
};

static void address_remove(struct tracker *tracker, struct address *address)
{
    passage_release(address->datagrams);
    for (size_t i = 0; i < address->waiting_count; i++)
        file_release(address->waiting[i]);
    map_remove(&tracker->addresses, address);
}

void tracker_free_addresses(struct tracker *tracker)
{
    while (tracker->addresses.count)
        address_remove(tracker, map_next(&tracker->addresses, NULL));
    map_free(&tracker->addresses);
}

static struct address *address_find(struct tracker *tracker, const char *name)
{
    return name ? map_find(&tracker->addresses, name, strlen(name)) : NULL;
}

/* The address as text, with a relative path made absolute; NULL if it has none. For free(). */
static char *address_text(const struct call *call, const struct blob *blob)
{
    struct buffer text = {0}, joined = {0};

    if (!blob || !socket_address_text(&text, blob->bytes, blob->length))
        return NULL;
    if (socket_family(blob->bytes, blob->length) != ABI_AF_UNIX || *text.data == '@' || !call->directory)
        return buffer_string(&text);
    path_join(&joined, call->directory->name, call->directory->solid, text.data, text.length, false);
    buffer_free(&text);
    return buffer_string(&joined);
}

static void set_end(char **end, const struct call *call)
{
    free(*end);
    *end = address_text(call, call_blob_of_type(call, BLOB_SOCKADDR, 0));
}

static void set_passage(struct passage **to, struct passage *passage)
{
    passage_release(*to);
    *to = passage;
}

static void open_passages(struct file *file)
{
    set_passage(&file->in, passage_new());
    set_passage(&file->out, passage_new());
}

static void join(struct file *file, struct file *other)
{
    set_passage(&file->in, passage_hold(other->out));
    set_passage(&file->out, passage_hold(other->in));
}

struct file *tracker_new_socket(const struct call *call)
{
    struct file *file = file_new(FILE_SOCKET, "socket", strlen("socket"));

    file->family = (int)call_argument(call, 0);
    file->type = (int)call_argument(call, 1) & ABI_SOCK_TYPE_MASK;
    file->protocol = (int)call_argument(call, 2);
    return file;
}

static void stop_waiting(struct address *address, size_t place)
{
    file_release(address->waiting[place]);
    memmove(&address->waiting[place], &address->waiting[place + 1],
            (--address->waiting_count - place) * sizeof(struct file *));
}

static bool is_wildcard(const char *address)
{
    return strncmp(address, "0.0.0.0:", strlen("0.0.0.0:")) == 0 || strncmp(address, "[::]:", strlen("[::]:")) == 0;
}

struct file *tracker_accept(struct tracker *tracker, const struct call *call)
{
    struct file *file = file_new(FILE_SOCKET, "socket", strlen("socket"));
    const struct file *listener = call->files[0];

    set_end(&file->peer, call);
    if (!listener)
        return file;
    file->family = listener->family;
    file->type = listener->type;
    file->protocol = listener->protocol;
    if (listener->local)
        file->local = is_wildcard(listener->local) && file->family != ABI_AF_UNIX
                          ? memory_format("?%s", strrchr(listener->local, ':'))
                          : memory_string(listener->local);
    struct address *address = address_find(tracker, listener->local);
    if (address && address->waiting_count > 0) {
        join(file, address->waiting[0]);
        stop_waiting(address, 0);
    }
    return file;
}

/* At connect's entry, since the accept may return before the connect does. */
void tracker_blob(struct tracker *tracker, struct call *call, const struct blob *blob)
{
    struct file *file = call->files[0];

    if (blob->type != BLOB_SOCKADDR || call_id(call) != CALL_connect || !file || file->family != ABI_AF_UNIX)
        return;
    char *name = address_text(call, blob);
    struct address *address = address_find(tracker, name);
    free(name);
    if (address && address->datagrams) {
        set_passage(&file->out, passage_hold(address->datagrams));
    } else if (address && address->waiting_count < WAITING_LIMIT) {
        open_passages(file);
        address->waiting[address->waiting_count++] = file_hold(file);
    }
}

static void bind_socket(struct tracker *tracker, const struct call *call, struct file *file)
{
    set_end(&file->local, call);
    if (!file->local)
        return;
    if (file->family != ABI_AF_UNIX) {
        char *port = strrchr(file->local, ':');

        if (port && strcmp(port, ":0") == 0)
            port[1] = '?'; /* the kernel chose one */
        return;
    }
    struct address *address = address_find(tracker, file->local);
    if (address || tracker->addresses.count == ADDRESS_LIMIT)
        address_remove(tracker, address ? address : map_next(&tracker->addresses, NULL));
    address = map_obtain(&tracker->addresses, file->local, strlen(file->local), sizeof(*address));
    if (file->type == ABI_SOCK_DGRAM) {
        set_passage(&file->in, passage_new());
        address->datagrams = passage_hold(file->in);
    }
}

static void connect_socket(struct tracker *tracker, const struct call *call, struct file *file)
{
    int error = call_errno(call);

    if (!error || error == ABI_EINPROGRESS) {
        set_end(&file->peer, call);
        return;
    }
    char *name = address_text(call, call_blob_of_type(call, BLOB_SOCKADDR, 0));
    struct address *address = address_find(tracker, name);
    free(name);
    for (size_t i = address ? address->waiting_count : 0; i-- > 0;)
        if (address->waiting[i] == file)
            stop_waiting(address, i);
}

static void add_pair(struct file_context *context, const struct call *call)
{
    const struct blob *pair = call_blob_of_type(call, BLOB_FD_PAIR, 0);
    s32 fds[2];

    if (!pair || pair->length < sizeof(fds))
        return;
    memcpy(fds, pair->bytes, sizeof(fds));
    struct file *first = tracker_new_socket(call), *second = tracker_new_socket(call);
    open_passages(first);
    join(second, first);
    file_context_set(context, fds[0], first, call_argument(call, 1) & ABI_O_CLOEXEC);
    file_context_set(context, fds[1], second, call_argument(call, 1) & ABI_O_CLOEXEC);
}

static struct passage *passage_of(struct tracker *tracker, const struct call *call, size_t index, bool receiving)
{
    const struct file *socket = call->files[0];

    if (receiving)
        return socket ? socket->in : NULL;
    char *name = address_text(call, call_blob_of_type(call, BLOB_SOCKADDR, index));
    struct address *address = address_find(tracker, name);
    free(name);
    return address ? address->datagrams : socket ? socket->out : NULL;
}

static void pass_descriptors(struct tracker *tracker, struct file_context *context, const struct call *call,
                             const struct blob *blob)
{
    enum call_id id = call->row->id;
    bool receiving = id == CALL_recvmsg || id == CALL_recvmmsg;
    u64 flags = call_argument(call, id == CALL_recvmmsg ? 3 : 2);
    struct passage *passage =
        receiving && flags & ABI_MSG_PEEK ? NULL : passage_of(tracker, call, blob->index, receiving);
    struct control_message message;

    for (size_t offset = 0; socket_next_control(call->abi, blob->bytes, blob->length, &offset, &message);) {
        if (message.level != ABI_SOL_SOCKET || message.type != ABI_SCM_RIGHTS)
            continue;
        for (size_t at = 0; at + sizeof(s32) <= message.length; at += sizeof(s32)) {
            s64 fd = (s64)abi_type_load(&type_fd, call->abi, message.data + at);

            if (receiving)
                file_context_set(context, fd, passage ? passage_receive(passage) : NULL, flags & ABI_MSG_CMSG_CLOEXEC);
            else if (passage)
                passage_send(passage, file_context_find(context, fd));
        }
    }
}

void tracker_socket_return(struct tracker *tracker, struct file_context *context, const struct call *call)
{
    enum call_id id = call->row->id;
    struct file *file = call->files[0];

    if (id == CALL_connect && file)
        connect_socket(tracker, call, file);
    if (call_errno(call))
        return;
    if (id == CALL_socketpair)
        add_pair(context, call);
    else if (id == CALL_bind && file)
        bind_socket(tracker, call, file);
    else if (id == CALL_listen && file)
        file->listening = true;
    else if (id == CALL_getsockname && file && file->family != ABI_AF_UNIX)
        set_end(&file->local, call);
    else if (id == CALL_getpeername && file && file->family != ABI_AF_UNIX)
        set_end(&file->peer, call);

    for (size_t i = 0; i < call->blob_count; i++) {
        const struct blob *blob = &call->blobs[i];
        bool moved = id == CALL_sendmsg || id == CALL_recvmsg || blob->index < call->result;

        if (blob->type == BLOB_CONTROL && moved)
            pass_descriptors(tracker, context, call, blob);
    }
}

static void describe_end(char **end, int family, const u8 address[16], u16 port)
{
    char text[INET6_ADDRSTRLEN];

    if (!port)
        return;
    free(*end);
    *end = memory_format(family == ABI_AF_INET ? "%s:%u" : "[%s]:%u", inet_ntop(family, address, text, sizeof(text)),
                         port);
}

void tracker_describe(struct file *file, const struct blob *blob)
{
    struct blob_descriptor said;

    if (!file || blob->length < sizeof(said) || (file->kind != FILE_PIPE && file->kind != FILE_SOCKET))
        return;
    memcpy(&said, blob->bytes, sizeof(said));
    if (said.inode && !file->inode) {
        file->inode = said.inode;
        free(file->name);
        file->name = memory_format("%s:[%llu]", file->kind == FILE_PIPE ? "pipe" : "socket", said.inode);
    }
    if (file->in)
        passage_set_reader(file->in, file->inode);
    if (said.family) {
        file->family = said.family;
        file->type = said.type;
        file->protocol = said.protocol;
    }
    if (said.family == ABI_AF_INET || said.family == ABI_AF_INET6) {
        describe_end(&file->local, said.family, said.local, said.local_port);
        describe_end(&file->peer, said.family, said.peer, said.peer_port);
    }
}
