#include "report/calls.h"

#include <errno.h>
#include <linux/futex.h>

#include "abi/values.h"
#include "decode/path.h"
#include "decode/socket.h"
#include "output/brief.h"

#define ACCEPTED " -> "

/* These are the same on every ABI that has a table. */
enum {
    LOCK_WAIT = 7,
    LOCK_WAIT_64 = 14,
    LOCK_WAIT_OPEN_FILE = 38,
    FLOCK_UNLOCK = 8,
    FUTEX_LOCK_PI_2 = 13,
    MUTEX_CONTENDED = 2,
    RWLOCK_CONTENDED = 3,
};

const char *calls_name(struct analysis *analysis, const struct call *call)
{
    return call->row ? analysis_text(analysis, call->row->name) : analysis_format(analysis, "[%d]", (s32)call->number);
}

const char *calls_file_name(struct analysis *analysis, struct file *file)
{
    if (!file || file->kind == FILE_UNKNOWN)
        return NULL;
    if (LIKELY(file->context))
        return file->context;
    struct buffer name = {0};
    if (file->peer)
        buffer_text(&name, file->peer);
    else if (file->local)
        buffer_text(&name, file->local);
    else
        file_describe(&name, file, file->description != NULL);
    file->context = (void *)analysis_bytes(analysis, name.data, name.length);
    buffer_free(&name);
    return file->context;
}

bool calls_was_accepted(const struct file *file)
{
    return file->kind == FILE_SOCKET && file->context && strstr(file->context, ACCEPTED);
}

/* A client's port is new each time, and would make as many names as connections. */
static const char *name_accepted(struct analysis *analysis, const struct file *file, struct file *listener)
{
    const char *peer = file->peer ? file->peer : "?", *port = *peer == '/' || *peer == '@' ? NULL : strrchr(peer, ':');
    const char *local = calls_file_name(analysis, listener);

    return analysis_format(analysis, "%.*s" ACCEPTED "%s", (int)(port ? (size_t)(port - peer) : strlen(peer)), peer,
                           local ? local : "?");
}

void calls_rename_socket(struct analysis *analysis, const struct call *call)
{
    enum call_id id = call_id(call);

    if ((id == CALL_accept || id == CALL_accept4) && call->opened)
        call->opened->context = (void *)name_accepted(analysis, call->opened, call->files[0]);
    else if ((id == CALL_connect || id == CALL_bind || id == CALL_getsockname) && call->files[0] &&
             !calls_was_accepted(call->files[0]))
        call->files[0]->context = NULL;
}

const char *calls_path(struct analysis *analysis, const struct call *call, size_t nth)
{
    int position = call_classes(call) & CLASS_FILE ? call_path_position(call, nth) : -1;

    analysis->scratch.length = 0;
    if (position < 0 || !call_path(call, position, &analysis->scratch, NULL))
        return NULL;
    return analysis_bytes(analysis, analysis->scratch.data, analysis->scratch.length);
}

const char *calls_address(struct analysis *analysis, const struct call *call, size_t message)
{
    const struct blob *blob = call_classes(call) & CLASS_NET ? call_blob_of_type(call, BLOB_SOCKADDR, message) : NULL;
    struct buffer *text = &analysis->scratch;

    text->length = 0;
    if (!blob || !socket_address_text(text, blob->bytes, blob->length))
        return NULL;
    const char *address = analysis_bytes(analysis, text->data, text->length);
    if (socket_family(blob->bytes, blob->length) != ABI_AF_UNIX || *address == '@' || !call->directory)
        return address;
    text->length = 0;
    path_join(text, call->directory->name, call->directory->solid, address, strlen(address), false);
    return analysis_bytes(analysis, text->data, text->length);
}

bool calls_joins_paths(const struct call *call)
{
    enum call_id id = call_id(call);

    return id == CALL_rename || id == CALL_renameat || id == CALL_renameat2 || id == CALL_link || id == CALL_linkat;
}

const char *calls_target(struct analysis *analysis, const struct call *call)
{
    enum call_id id = call_id(call);
    const char *target = calls_path(analysis, call, id == CALL_symlink || id == CALL_symlinkat || id == CALL_mount);

    if (target && calls_joins_paths(call)) {
        const char *second = calls_path(analysis, call, 1);

        return analysis_format(analysis, "%s -> %s", target, second ? second : "?");
    }
    if (!target && (id == CALL_connect || id == CALL_bind || call_classes(call) & CLASS_WRITE))
        target = calls_address(analysis, call, 0);
    for (size_t i = 0; !target && !(call_classes(call) & CLASS_FILE) && i < ABI_ARGUMENT_LIMIT; i++)
        target = calls_file_name(analysis, call->files[i]);
    return target;
}

const char *calls_subject(struct analysis *analysis, const struct call *call)
{
    const char *name = calls_name(analysis, call), *target = calls_target(analysis, call);

    if (target)
        return analysis_format(analysis, "%s %s", name, target);
    return call_id(call) == CALL_futex && calls_is_lock_wait(analysis, call)
               ? analysis_format(analysis, "mutex %#llx", call->slots[0])
               : name;
}

const char *calls_describe(struct analysis *analysis, const struct event *event)
{
    analysis->scratch.length = 0;
    brief_call(&analysis->scratch, &analysis->values, event);
    return buffer_string(&analysis->scratch);
}

int calls_failure(const struct call *call)
{
    int error = call_errno(call);

    return abi_is_restart(error) || call_id(call) == CALL_rt_sigreturn ? 0 : error;
}

const char *calls_error_name(struct analysis *analysis, int error)
{
    const char *name = abi_errno_name(error);

    return name ? name : analysis_format(analysis, "error %d", error);
}

bool calls_is_routine(const struct call *call, int error)
{
    static const struct {
        u16 call, error;
    } routine[] = {
        {CALL_ioctl, ENOTTY},          {CALL_lseek, ESPIPE},         {CALL__llseek, ESPIPE},
        {CALL_lseek, ENXIO},           {CALL_readlink, EINVAL},      {CALL_readlinkat, EINVAL},
        {CALL_mkdir, EEXIST},          {CALL_mkdirat, EEXIST},       {CALL_wait4, ECHILD},
        {CALL_waitid, ECHILD},         {CALL_waitpid, ECHILD},       {CALL_arch_prctl, EINVAL},
        {CALL_fadvise64, ESPIPE},      {CALL_getpeername, ENOTSOCK}, {CALL_getsockname, ENOTSOCK},
        {CALL_clone3, ENOSYS},         {CALL_rseq, ENOSYS},          {CALL_prctl, EINVAL},
        {CALL_copy_file_range, EXDEV}, {CALL_fcntl, EBADF},          {CALL_close, EBADF},
        {CALL_rt_sigaction, EINVAL},   {CALL_ioctl, EOPNOTSUPP},     {CALL_unlink, ENOENT},
        {CALL_unlinkat, ENOENT},
    };
    enum call_id id = call_id(call);

    if (error == EINTR || error == EINPROGRESS || error == EALREADY || error == ENODATA)
        return true;
    if (error == EAGAIN)
        return call_classes(call) & (CLASS_READ | CLASS_WRITE | CLASS_COPY | CLASS_IDLE) || id == CALL_recvmmsg;
    if (error == ETIMEDOUT || error == ETIME)
        return call_classes(call) & CLASS_IDLE;
    for (size_t i = 0; i < COUNT_OF(routine); i++)
        if (routine[i].call == id && routine[i].error == error)
            return true;
    return false;
}

static bool is_futex_wait(const struct call *call)
{
    u32 operation = call->slots[1] & FUTEX_CMD_MASK;

    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
}

/*
 * glibc's and Rust's mutexes wait on the value 2, glibc's rwlocks on 2 or 3, and musl's and robust mutexes on a value
 * with the waiters' bit.
 */
static bool has_value_of_lock(const struct call *call)
{
    u32 value = (u32)call->slots[2];

    if ((call->slots[1] & FUTEX_CMD_MASK) == FUTEX_WAIT)
        return value == MUTEX_CONTENDED || (value & FUTEX_WAITERS && value != ~0U);
    return value == MUTEX_CONTENDED ||
           (value == RWLOCK_CONTENDED && call->slots[1] & FUTEX_CLOCK_REALTIME && call->slots[1] & FUTEX_PRIVATE_FLAG);
}

static u64 futex_key(const struct call *call)
{
    return (call->slots[0] ^ (u64)call->entry.record.pid << 40 ^ (call->slots[1] & FUTEX_CMD_MASK) << 60) *
           0x9e3779b97f4a7c15ULL;
}

static size_t futex_slot(u64 key)
{
    return (key >> 32) % COUNTER_CACHE_SIZE;
}

/* A count is marked on its way up to a lock's values and cleared past them: its memory may come to hold a lock. */
void calls_note_futex(struct analysis *analysis, const struct call *call)
{
    if (!call_has_arguments(call) || !is_futex_wait(call) || has_value_of_lock(call))
        return;
    u64 key = futex_key(call), *counter = &analysis->counters[futex_slot(key)];
    if ((u32)call->slots[2] < MUTEX_CONTENDED)
        *counter = key;
    else if (*counter == key)
        *counter = 0;
}

/* A barrier or a condition variable counts, and so passes through the values of a lock. */
static bool waits_for_mutex(const struct analysis *analysis, const struct call *call)
{
    u32 operation = call->slots[1] & FUTEX_CMD_MASK;

    if (is_futex_wait(call))
        return has_value_of_lock(call) && analysis->counters[futex_slot(futex_key(call))] != futex_key(call);
    return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI_2;
}

bool calls_may_wait_for_lock(const struct abi_call *row)
{
    return row->id == CALL_fcntl || row->id == CALL_flock || row->id == CALL_futex;
}

bool calls_is_lock_wait(const struct analysis *analysis, const struct call *call)
{
    u32 command = (u32)call->slots[1];

    if (!call_has_arguments(call))
        return false;
    if (call->row->id == CALL_fcntl)
        return command == LOCK_WAIT || command == LOCK_WAIT_64 || command == LOCK_WAIT_OPEN_FILE;
    if (call->row->id == CALL_flock)
        return !(command & FLOCK_UNLOCK);
    return call->row->id == CALL_futex && waits_for_mutex(analysis, call);
}

static bool is_terminal(const char *path)
{
    return strncmp(path, "/dev/pts/", strlen("/dev/pts/")) == 0 || strncmp(path, "/dev/tty", strlen("/dev/tty")) == 0;
}

/* Reading from a server that it connected to is waiting for an answer. From anything else, it is waiting for work. */
static bool brings_work(const struct file *file)
{
    if (file->kind == FILE_PATH)
        return file->name[0] && file->name[1] == 'd' && is_terminal(file->name);
    if (file->kind == FILE_SOCKET)
        return (!file->peer && !file->description) || calls_was_accepted(file);
    return file->kind != FILE_UNKNOWN;
}

bool calls_is_idle(const struct analysis *analysis, const struct call *call)
{
    u32 classes = call_classes(call);

    if (classes & CLASS_READ)
        return call->files[0] && brings_work(call->files[0]);
    if (!(classes & CLASS_IDLE))
        return call_id(call) == CALL_vfork;
    if (call->row->id != CALL_futex || !call_has_arguments(call))
        return true;
    return (is_futex_wait(call) || (call->slots[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_REQUEUE_PI) &&
           !waits_for_mutex(analysis, call);
}

void calls_transfer(const struct call *call, int *from, int *to)
{
    u32 classes = call_classes(call);

    *from = classes & (CLASS_READ | CLASS_COPY) ? 0 : -1;
    *to = classes & CLASS_WRITE ? 0 : -1;
    if (!(classes & CLASS_COPY))
        return;
    *from = call->row->id == CALL_sendfile;
    *to = call->row->id == CALL_sendfile ? 0 : call->row->id == CALL_tee ? 1 : 2;
}
