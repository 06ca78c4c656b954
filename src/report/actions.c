#include "report/actions.h"

#include "abi/values.h"
#include "report/calls.h"

#define DOES(action) (1U << ACTION_##action)
#define OPCODE(number) (1ULL << (number))

/* The same on every ABI that has a table. */
enum {
    OPEN_ACCESS = 03,
    OPEN_READ_WRITE = 02,
    OPEN_CREATE = 0100,
    OPEN_EXCLUSIVE = 0200,
    OPEN_TRUNCATE = 01000,
    MAPPING_SHARED = 1,
    MAPPING_ANONYMOUS = 0x20,
    RING_FIXED_FILE = 1,
    IOCTL_CLONE = 0x40049409,
    IOCTL_CLONE_RANGE = 0x4020940d,
    IOCTL_SET_FLAGS = 0x40086602,
};

/* READV, READ_FIXED, READ, READ_MULTISHOT, READV_FIXED. */
#define RING_READS (OPCODE(1) | OPCODE(4) | OPCODE(22) | OPCODE(49) | OPCODE(60))

/* WRITEV, WRITE_FIXED, FALLOCATE, WRITE, SPLICE, FSETXATTR, FTRUNCATE, WRITEV_FIXED. */
#define RING_WRITES \
    (OPCODE(2) | OPCODE(5) | OPCODE(17) | OPCODE(23) | OPCODE(30) | OPCODE(41) | OPCODE(55) | OPCODE(61))

/* SEND and SEND_ZC, which may name an address. */
#define RING_SENDS (OPCODE(26) | OPCODE(47))

/* SENDMSG, ACCEPT, CONNECT, OPENAT, OPENAT2, RENAMEAT to LINKAT, SETXATTR, SOCKET, URING_CMD, SENDMSG_ZC, BIND, LISTEN.
 */
#define RING_OPAQUE                                                                                            \
    (OPCODE(9) | OPCODE(13) | OPCODE(16) | OPCODE(18) | OPCODE(28) | 0x1fULL << 35 | OPCODE(42) | OPCODE(45) | \
     OPCODE(46) | OPCODE(48) | OPCODE(56) | OPCODE(57))
#define RING_OPCODES_KNOWN 63

static size_t on_descriptor(struct analysis *analysis, struct file *file, u32 does, u64 bytes,
                            struct file_action *action)
{
    if (file && file->kind != FILE_PATH && file->kind != FILE_UNKNOWN)
        return 0;
    *action = (struct file_action){calls_file_name(analysis, file), does, bytes};
    return 1;
}

static u32 opening(u64 flags)
{
    u32 does = DOES(OPENED);

    if (flags & ABI_O_PATH)
        return does;
    if (flags & OPEN_CREATE && flags & OPEN_EXCLUSIVE)
        return does | DOES(MADE);
    does |= flags & OPEN_CREATE ? DOES(MADE_IF_ABSENT) : 0;
    does |= flags & OPEN_TRUNCATE ? DOES(TRUNCATED) : 0;
    return does | (flags & OPEN_ACCESS ? DOES(WRITABLE) : 0);
}

static size_t mapping(struct analysis *analysis, const struct call *call, struct file_action *action)
{
    struct file *file = call->files[4];
    u64 flags = call_argument(call, 3);
    bool writable = call_argument(call, 2) & ABI_PROT_WRITE || (file && (file->flags & OPEN_ACCESS) == OPEN_READ_WRITE);

    if (flags & MAPPING_ANONYMOUS)
        return 0;
    return on_descriptor(analysis, file, flags & MAPPING_SHARED && writable ? DOES(SHARED) : DOES(MAPPED), 0, action);
}

static size_t transfer(struct analysis *analysis, const struct call *call, struct file_action *actions)
{
    u32 writing = call_classes(call) & CLASS_COPY ? DOES(COPIED_INTO) : DOES(WRITTEN);
    size_t count = 0;
    int from, to;

    if ((call_classes(call) & (CLASS_NET | CLASS_COPY)) == CLASS_NET)
        return 0;
    calls_transfer(call, &from, &to);
    if (from >= 0)
        count += on_descriptor(analysis, call->files[from], DOES(READ), call->result, actions);
    if (to >= 0 && call->result)
        count += on_descriptor(analysis, call->files[to], writing, call->result, actions + count);
    return count;
}

static size_t on_path(struct analysis *analysis, const struct call *call, u32 does, struct file_action *action)
{
    int position = call_path_position(call, 0);

    if (position >= 0 && call->files[position])
        return on_descriptor(analysis, call->files[position], does, 0, action);
    *action = (struct file_action){calls_path(analysis, call, 0), does};
    return 1;
}

static size_t renaming(struct analysis *analysis, const struct call *call, struct file_action *actions)
{
    const char *from = calls_path(analysis, call, 0), *to = calls_path(analysis, call, 1);
    u32 both = call_argument(call, 4) & ABI_RENAME_EXCHANGE ? DOES(MOVED_AWAY) | DOES(MOVED_HERE) : 0;

    actions[0] = (struct file_action){from, DOES(MOVED_AWAY) | both, 0, to};
    actions[1] = (struct file_action){to, DOES(MOVED_HERE) | both, 0, from};
    return 2;
}

static size_t linking(struct analysis *analysis, const struct call *call, bool symbolic, struct file_action *action)
{
    const struct blob *text = symbolic ? call_blob(call, 0, false) : NULL;
    const char *other = text ? analysis_bytes(analysis, text->bytes, text->length) : calls_path(analysis, call, 0);

    *action = (struct file_action){calls_path(analysis, call, 1), DOES(MADE), 0, other};
    return 1;
}

static size_t controlling(struct analysis *analysis, const struct call *call, struct file_action *action)
{
    u32 request = (u32)call->slots[1];

    if (request == IOCTL_CLONE || request == IOCTL_CLONE_RANGE)
        return on_descriptor(analysis, call->files[0], DOES(COPIED_INTO), 0, action);
    return request == IOCTL_SET_FLAGS ? on_descriptor(analysis, call->files[0], DOES(ALTERED), 0, action) : 0;
}

size_t actions_of_call(struct analysis *analysis, const struct call *call, struct file_action actions[2])
{
    u32 classes = call_classes(call);
    u64 flags = OPEN_READ_WRITE; /* if they were not recorded */

    if (!call->returned || call_errno(call) || !call_has_arguments(call))
        return 0;
    if (classes & (CLASS_READ | CLASS_WRITE | CLASS_COPY))
        return transfer(analysis, call, actions);
    if (call_opens(call, &flags))
        return abi_opens_nameless(flags) ? on_descriptor(analysis, call->opened, DOES(OPENED) | DOES(MADE), 0, actions)
                                         : on_path(analysis, call, opening(flags), actions);
    switch (call->row->id) {
    case CALL_mmap:
        return mapping(analysis, call, actions);
    case CALL_execve:
    case CALL_execveat:
        return on_path(analysis, call, DOES(RUN), actions);
    case CALL_mkdir:
    case CALL_mkdirat:
    case CALL_mknod:
    case CALL_mknodat:
        return on_path(analysis, call, DOES(MADE), actions);
    case CALL_rmdir:
    case CALL_unlink:
    case CALL_unlinkat:
        return on_path(analysis, call, DOES(REMOVED), actions);
    case CALL_rename:
    case CALL_renameat:
    case CALL_renameat2:
        return renaming(analysis, call, actions);
    case CALL_link:
    case CALL_linkat:
        return linking(analysis, call, false, actions);
    case CALL_symlink:
    case CALL_symlinkat:
        return linking(analysis, call, true, actions);
    case CALL_truncate:
        return on_path(analysis, call, DOES(TRUNCATED), actions);
    case CALL_ftruncate:
        return on_descriptor(analysis, call->files[0], DOES(TRUNCATED), 0, actions);
    case CALL_fallocate:
        return on_descriptor(analysis, call->files[0], DOES(WRITTEN), 0, actions);
    case CALL_ioctl:
        return controlling(analysis, call, actions);
    case CALL_bind:
        actions[0] = (struct file_action){calls_address(analysis, call, 0), DOES(MADE)};
        return actions[0].path && *actions[0].path == '/';
    default:
        if (!(classes & CLASS_CHANGE))
            return 0;
        return classes & CLASS_FILE ? on_path(analysis, call, DOES(ALTERED), actions)
                                    : on_descriptor(analysis, call->files[0], DOES(ALTERED), 0, actions);
    }
}

static struct file *ring_file(const struct event *event)
{
    const struct record_ring *ring = (const struct record_ring *)event->record;

    return ring->flags & RING_FIXED_FILE ? NULL : file_context_find(&event->thread->files, ring->value);
}

size_t actions_of_ring(struct analysis *analysis, const struct event *event, struct file_action actions[1])
{
    const struct record_ring *ring = (const struct record_ring *)event->record;
    u64 opcode = ring->opcode < RING_OPCODES_KNOWN ? OPCODE(ring->opcode) : 0;

    if (ring->record.code != RING_SUBMIT || !(opcode & (RING_READS | RING_WRITES)))
        return 0;
    return on_descriptor(analysis, ring_file(event), opcode & RING_READS ? DOES(READ) : DOES(RING_WRITTEN), 0, actions);
}

bool actions_ring_is_opaque(const struct event *event)
{
    const struct record_ring *ring = (const struct record_ring *)event->record;

    if (ring->record.code != RING_SUBMIT)
        return false;
    if (ring->opcode >= RING_OPCODES_KNOWN || OPCODE(ring->opcode) & RING_OPAQUE)
        return true;
    const struct file *file = ring_file(event);
    return OPCODE(ring->opcode) & RING_SENDS && !(file && file->type == ABI_SOCK_STREAM);
}

const char *actions_text(struct analysis *analysis, u32 actions)
{
    static const char *const words[ACTION_LIMIT] = {
        [ACTION_OPENED] = "opened",
        [ACTION_READ] = "read",
        [ACTION_MAPPED] = "mapped",
        [ACTION_RUN] = "run",
        [ACTION_WRITABLE] = "opened for writing",
        [ACTION_MADE] = "made",
        [ACTION_MADE_IF_ABSENT] = "made if absent",
        [ACTION_TRUNCATED] = "truncated",
        [ACTION_WRITTEN] = "written",
        [ACTION_COPIED_INTO] = "copied into",
        [ACTION_SHARED] = "mapped for writing",
        [ACTION_RING_WRITTEN] = "written by io_uring",
        [ACTION_ALTERED] = "attributes changed",
        [ACTION_MOVED_AWAY] = "renamed away",
        [ACTION_MOVED_HERE] = "renamed to this",
        [ACTION_REMOVED] = "removed",
    };
    struct buffer *text = &analysis->scratch;

    /* What the rest implies goes without saying. */
    if (actions & ~DOES(OPENED))
        actions &= ~DOES(OPENED);
    if (actions & (DOES(MOVED_AWAY) - 1) & ~DOES(ALTERED) & ~0U << ACTION_MADE)
        actions &= ~DOES(WRITABLE);
    text->length = 0;
    for (size_t action = 0; action < ACTION_LIMIT; action++)
        if (actions >> action & 1)
            buffer_format(text, "%s%s", text->length ? ", " : "", words[action]);
    return analysis_bytes(analysis, text->data, text->length);
}
