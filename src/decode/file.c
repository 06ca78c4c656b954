#include "decode/file.h"

#include <stdlib.h>

#include "abi/values.h"
#include "base/memory.h"

#define PASSAGE_LIMIT 1024

struct passage {
    u32 references;
    bool awaited;    /* the queue holds files that were received and not yet seen sent, not the reverse */
    bool overflowed; /* so the order is lost */
    u64 reader;
    struct file **queue;
    size_t count;
};

struct file *file_new(enum file_kind kind, const char *name, size_t length)
{
    struct file *file = memory_resize(NULL, 1, sizeof(*file));

    length = MINIMUM(length, FILE_NAME_LIMIT);
    *file = (struct file){.references = 1, .kind = kind, .name = memory_resize(NULL, length + 1, 1)};
    if (length)
        memcpy(file->name, name, length);
    file->name[length] = '\0';
    return file;
}

struct file *file_hold(struct file *file)
{
    if (file)
        file->references++;
    return file;
}

void file_release(struct file *file)
{
    if (!file || --file->references > 0)
        return;
    passage_release(file->in);
    passage_release(file->out);
    free(file->name);
    free(file->local);
    free(file->peer);
    free(file->description);
    free(file);
}

static void text_assign(char **to, const char *from)
{
    free(*to);
    *to = from ? memory_string(from) : NULL;
}

/* Makes `to` describe the same thing as `from`. */
static void file_assign(struct file *to, const struct file *from)
{
    if (to == from)
        return;
    to->kind = from->kind;
    to->flags = from->flags;
    to->solid = from->solid;
    to->inode = from->inode;
    to->family = from->family;
    to->type = from->type;
    to->protocol = from->protocol;
    to->listening = from->listening;
    text_assign(&to->name, from->name);
    text_assign(&to->local, from->local);
    text_assign(&to->peer, from->peer);
    text_assign(&to->description, from->description);
}

static const char *socket_protocol(const struct file *file)
{
    bool six = file->family == ABI_AF_INET6;

    if (file->family == ABI_AF_UNIX)
        return file->type == ABI_SOCK_STREAM ? "UNIX-STREAM" : "UNIX";
    if (file->family == ABI_AF_NETLINK)
        return "NETLINK";
    if (file->family != ABI_AF_INET && !six)
        return NULL;
    if (file->type == ABI_SOCK_STREAM && (file->protocol == 0 || file->protocol == ABI_IPPROTO_TCP))
        return six ? "TCPv6" : "TCP";
    if (file->type == ABI_SOCK_DGRAM && (file->protocol == 0 || file->protocol == ABI_IPPROTO_UDP))
        return six ? "UDPv6" : "UDP";
    return NULL;
}

static void describe_unix_end(struct buffer *out, const char *before, const char *address)
{
    if (address)
        buffer_format(out, "%s%s\"%s\"", before, *address == '@' ? "@" : "", address + (*address == '@'));
}

void file_describe(struct buffer *out, const struct file *file, bool detail)
{
    const char *protocol = detail && file->kind == FILE_SOCKET ? socket_protocol(file) : NULL;
    bool is_unix = file->family == ABI_AF_UNIX;

    if (!protocol) {
        buffer_text(out, detail && file->description ? file->description : file->name);
        return;
    }
    buffer_format(out, "%s:[", protocol);
    if (file->local && !is_unix)
        buffer_text(out, file->local);
    else if (file->inode && (!file->peer || is_unix))
        buffer_unsigned(out, file->inode);
    else
        buffer_char(out, '?');
    if (is_unix && file->out && file->out->reader)
        buffer_format(out, "->%llu", file->out->reader);
    else if (is_unix)
        describe_unix_end(out, "->", file->peer);
    else if (file->peer)
        buffer_format(out, "->%s", file->peer);
    if (is_unix)
        describe_unix_end(out, ",", file->local);
    buffer_char(out, ']');
}

struct passage *passage_new(void)
{
    return passage_hold(memory_new(sizeof(struct passage)));
}

struct passage *passage_hold(struct passage *passage)
{
    passage->references++;
    return passage;
}

void passage_set_reader(struct passage *passage, u64 inode)
{
    passage->reader = inode;
}

void passage_release(struct passage *passage)
{
    if (!passage || --passage->references > 0)
        return;
    for (size_t i = 0; i < passage->count; i++)
        file_release(passage->queue[i]);
    free(passage->queue);
    free(passage);
}

/* The file that waits for this side, or else a new one that waits for the other. */
static struct file *passage_meet(struct passage *passage, bool receiving)
{
    if (passage->count > 0 && passage->awaited != receiving && !passage->overflowed) {
        struct file *file = passage->queue[0];

        memmove(passage->queue, passage->queue + 1, --passage->count * sizeof(struct file *));
        return file;
    }
    struct file *file = file_new(FILE_UNKNOWN, "", 0);
    passage->overflowed |= passage->count == PASSAGE_LIMIT;
    if (!passage->overflowed) {
        passage->queue = memory_resize(passage->queue, passage->count + 1, sizeof(struct file *));
        passage->queue[passage->count++] = file_hold(file);
        passage->awaited = receiving;
    }
    return file;
}

/* What travels is a copy without passages of its own, so that a socket sent through itself makes no cycle. */
void passage_send(struct passage *passage, const struct file *file)
{
    struct file *copy = passage_meet(passage, false);

    if (file)
        file_assign(copy, file);
    file_release(copy);
}

struct file *passage_receive(struct passage *passage)
{
    return passage_meet(passage, true);
}
