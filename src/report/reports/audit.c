/* For a security review. It errs towards listing too much, is never cut short, and says what it could not see. */
#include <errno.h>
#include <fnmatch.h>

#include "abi/values.h"
#include "report/actions.h"
#include "report/calls.h"

enum topic {
    TOPIC_NONE,
    TOPIC_PROGRAMS,
    TOPIC_FILES,
    TOPIC_ENDPOINTS,
    TOPIC_HANDOFFS,
    TOPIC_IDENTITY,
    TOPIC_PTRACE,
    TOPIC_MOUNTS,
    TOPIC_MEMORY,
    TOPIC_KERNEL,
    TOPIC_LIMIT
};

static const struct {
    const char *name, *title, *what, *object;
} topics[TOPIC_LIMIT] = {
    [TOPIC_PROGRAMS] = {"programs", "Programs run", "program", "command"},
    [TOPIC_FILES] = {"files", "Files changed", "actions", "path"},
    [TOPIC_ENDPOINTS] = {"endpoints", "Endpoints", "action", "address"},
    [TOPIC_HANDOFFS] = {"handoffs", "Hand-offs to a daemon, whose own work is not in this trace", "daemon", "through"},
    [TOPIC_IDENTITY] = {"identity", "Changes of identity and confinement", "call", "detail"},
    [TOPIC_PTRACE] = {"ptrace", "Control of other processes", "call", "detail"},
    [TOPIC_MOUNTS] = {"mounts", "Mounts and namespaces", "call", "detail"},
    [TOPIC_MEMORY] = {"memory", "Memory made writable and executable", "call", "detail"},
    [TOPIC_KERNEL] = {"kernel", "Changes to the kernel and the machine", "call", "detail"},
};

#define ON(topic, name) [CALL_##name] = TOPIC_##topic
static const u8 call_topics[CALL_ID_LIMIT] = {
    ON(IDENTITY, setuid),
    ON(IDENTITY, setgid),
    ON(IDENTITY, setreuid),
    ON(IDENTITY, setregid),
    ON(IDENTITY, setresuid),
    ON(IDENTITY, setresgid),
    ON(IDENTITY, setfsuid),
    ON(IDENTITY, setfsgid),
    ON(IDENTITY, setgroups),
    ON(IDENTITY, capset),
    ON(IDENTITY, seccomp),
    ON(IDENTITY, landlock_restrict_self),
    ON(IDENTITY, lsm_set_self_attr),
    ON(IDENTITY, prctl),
    ON(PTRACE, ptrace),
    ON(PTRACE, process_vm_readv),
    ON(PTRACE, process_vm_writev),
    ON(PTRACE, pidfd_getfd),
    ON(MOUNTS, mount),
    ON(MOUNTS, umount),
    ON(MOUNTS, umount2),
    ON(MOUNTS, pivot_root),
    ON(MOUNTS, chroot),
    ON(MOUNTS, fchroot),
    ON(MOUNTS, move_mount),
    ON(MOUNTS, fsopen),
    ON(MOUNTS, fsmount),
    ON(MOUNTS, fspick),
    ON(MOUNTS, mount_setattr),
    ON(MOUNTS, open_tree),
    ON(MOUNTS, open_tree_attr),
    ON(MOUNTS, unshare),
    ON(MOUNTS, setns),
    ON(MOUNTS, swapon),
    ON(MOUNTS, swapoff),
    ON(MOUNTS, clone),
    ON(MOUNTS, clone3),
    ON(KERNEL, init_module),
    ON(KERNEL, finit_module),
    ON(KERNEL, delete_module),
    ON(KERNEL, kexec_load),
    ON(KERNEL, kexec_file_load),
    ON(KERNEL, bpf),
    ON(KERNEL, reboot),
    ON(KERNEL, sethostname),
    ON(KERNEL, setdomainname),
    ON(KERNEL, settimeofday),
    ON(KERNEL, clock_settime),
    ON(KERNEL, iopl),
    ON(KERNEL, ioperm),
    ON(KERNEL, acct),
};

/* A socket that is contacted, or a file that is changed. */
static const struct {
    const char *pattern, *daemon;
} daemons[] = {
    {"*/dbus/*", "D-Bus"},
    {"*/run/user/*/bus", "D-Bus"},
    {"*/dbus-*", "D-Bus"},
    {"*/systemd/private", "systemd"},
    {"*/systemd/system/*", "systemd"},
    {"*/systemd/user/*", "systemd"},
    {"*/spool/cron/*", "cron"},
    {"/etc/cron*", "cron"},
    {"/var/spool/at*", "at"},
    {"*docker.sock", "a container engine"},
    {"*:237[56]", "a container engine"},
    {"*containerd.sock", "a container engine"},
    {"*podman.sock", "a container engine"},
    {"*crio.sock", "a container engine"},
    {"*/lxd/unix.socket", "a container engine"},
    {"*/incus/unix.socket", "a container engine"},
    {"*/libvirt*-sock", "libvirt"},
    {"*/snapd*.socket", "snapd"},
    {"*/tmux-*/*", "tmux"},
    {"*/.X11-unix/*", "the X server"},
};

enum {
    PROTECTION_WRITE = 2,
    PROTECTION_EXECUTE = 4,
    SHARED_MEMORY_EXECUTE = 0100000,
    READ_IMPLIES_EXECUTE = 0x400000,
    NEW_NAMESPACES = 0x7e020000,
};

struct finding {
    enum topic topic;
    const char *what, *object, *comm, *outcome;
    u32 actions, pid, uid;
    u64 count, first;
};

struct audit {
    struct analysis *analysis;
    struct map *findings;
    u64 unnamed, opaque, asynchronous, unknown_calls, climbs;
};

static void begin(void *state, struct analysis *analysis)
{
    *(struct audit *)state = (struct audit){analysis, analysis_map(analysis)};
}

static struct finding *note(struct audit *audit, const struct task *task, enum topic topic, const char *what,
                            const char *object, int error)
{
    const struct life *life = task->life;
    struct finding *finding =
        MAP_AT(audit->findings, struct finding, topic, (u64)what, (u64)object, (u64)life->comm, life->uid, error);

    if (!finding->count)
        *finding = (struct finding){topic,
                                    what,
                                    object,
                                    life->comm,
                                    error ? calls_error_name(audit->analysis, error) : NULL,
                                    .pid = life->pid,
                                    .uid = life->uid,
                                    .first = audit->analysis->now};
    finding->count++;
    return finding;
}

static void note_handoff(struct audit *audit, const struct task *task, const char *name, int error)
{
    for (size_t i = 0; i < COUNT_OF(daemons); i++) {
        if (fnmatch(daemons[i].pattern, name, 0) == 0) {
            note(audit, task, TOPIC_HANDOFFS, daemons[i].daemon, name, error);
            return;
        }
    }
}

static void note_change(struct audit *audit, const struct task *task, const struct file_action *action)
{
    if (!(action->actions & ACTIONS_THAT_CHANGE))
        return;
    if (!action->path) {
        audit->unnamed++;
        return;
    }
    struct finding *finding = note(audit, task, TOPIC_FILES, NULL, action->path, 0);
    finding->actions |= action->actions & ACTIONS_THAT_CHANGE;
    if (finding->count == 1)
        note_handoff(audit, task, action->path, 0);
}

static void note_endpoint(struct audit *audit, const struct task *task, const char *action, const char *address,
                          int error)
{
    error = error == EINPROGRESS ? 0 : error;
    if (address && note(audit, task, TOPIC_ENDPOINTS, action, address, error)->count == 1)
        note_handoff(audit, task, address, error);
}

static void note_network(struct audit *audit, const struct call *call, const struct task *task)
{
    struct analysis *analysis = audit->analysis;
    enum call_id id = call_id(call);
    int error = call_errno(call);

    if (id == CALL_connect || id == CALL_bind) {
        const struct blob *blob = call_blob_of_type(call, BLOB_SOCKADDR, 0);

        audit->unnamed += !error && (!blob || blob->broken || blob->state & BLOB_SHED);
        note_endpoint(audit, task, id == CALL_bind ? "bind" : "connect", calls_address(analysis, call, 0), error);
    } else if (id == CALL_listen) {
        note_endpoint(audit, task, "listen", calls_file_name(analysis, call->files[0]), error);
    } else if (id == CALL_accept || id == CALL_accept4) {
        note_endpoint(audit, task, "accept", calls_file_name(analysis, call->opened), error);
    } else if (id == CALL_socket && call_has_arguments(call) &&
               (call->slots[0] == ABI_AF_PACKET ||
                (call->slots[0] != ABI_AF_NETLINK && (call->slots[1] & ABI_SOCK_TYPE_MASK) == 3))) {
        note_endpoint(audit, task, "raw socket", "(any)", error);
    } else if (call_classes(call) & CLASS_WRITE || id == CALL_sendmmsg) {
        for (size_t i = 0; i < call->blob_count; i++)
            if (call->blobs[i].type == BLOB_SOCKADDR)
                note_endpoint(audit, task, "send", calls_address(analysis, call, call->blobs[i].index), error);
    }
}

/* What makes the call's memory suspect, or NULL. */
static const char *memory_concern(const struct call *call)
{
    enum call_id id = call->row->id;
    u64 protection = call->slots[2];

    if (id == CALL_personality)
        return (u32)call->slots[0] != ~0U && call->slots[0] & READ_IMPLIES_EXECUTE ? "all readable memory executable"
                                                                                   : NULL;
    if (id == CALL_shmat)
        return call_argument(call, 2) & SHARED_MEMORY_EXECUTE ? "shared and executable" : NULL;
    if ((id != CALL_mmap && id != CALL_mprotect && id != CALL_pkey_mprotect) || !(protection & PROTECTION_EXECUTE))
        return NULL;
    if (protection & PROTECTION_WRITE)
        return "writable and executable at once";
    if (id != CALL_mmap)
        return "made executable after it was mapped";
    return call->files[4] && call->files[4]->kind == FILE_OTHER ? "executable, from a file in memory" : NULL;
}

/* Whether a call that is sometimes of note is so this time. */
static bool is_notable(const struct call *call)
{
    /* PR_SET_KEEPCAPS, PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_SECUREBITS, PR_SET_NO_NEW_PRIVS, PR_CAP_AMBIENT */
    const u64 options = 1ULL << 8 | 1ULL << 22 | 1ULL << 24 | 1ULL << 28 | 1ULL << 38 | 1ULL << 47;
    const struct blob *arguments = call_blob_of_type(call, BLOB_CLONE_ARGS, 0);
    u64 flags = call->slots[0];

    if (call->row->id == CALL_prctl)
        return (u32)flags < 64 && options >> (u32)flags & 1;
    if (call->row->id == CALL_clone3)
        flags =
            arguments && arguments->length >= sizeof(u64) ? abi_type_load(&type_u64, call->abi, arguments->bytes) : 0;
    return (call->row->id != CALL_clone && call->row->id != CALL_clone3) || flags & NEW_NAMESPACES;
}

/* Calls that come by the million, each with other addresses, are told by their first argument and their target. */
static const char *detail_of(struct analysis *analysis, const struct event *event)
{
    const struct call *call = event->call;
    const struct abi_type *type = call->row->arguments[0].type;

    if (call_topics[call->row->id] != TOPIC_PTRACE && call->row->id != CALL_bpf)
        return analysis_text(analysis, calls_describe(analysis, event));
    const char *name = type->constants ? abi_constant_name(type, call->abi, call_argument(call, 0)) : NULL;
    if (call->row->id == CALL_ptrace)
        return analysis_format(analysis, "%s of %lld", name ? name : "a request", (s64)call_argument(call, 1));
    return name ? name
                : analysis_format(analysis, "%s %lld", call->row->arguments[0].name, (s64)call_argument(call, 0));
}

/* Paths are made absolute as text, which is wrong for a ".." that follows a symbolic link. */
static bool climbs(const struct call *call)
{
    for (const struct blob *blob = call->blobs; blob < call->blobs + call->blob_count; blob++)
        for (size_t at = 0; blob->type == BLOB_PATH && at + 2 <= blob->length; at++)
            if (memcmp(blob->bytes + at, "..", 2) == 0 && (at == 0 || blob->bytes[at - 1] == '/') &&
                (at + 2 == blob->length || blob->bytes[at + 2] == '/'))
                return true;
    return false;
}

static void take_call(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct audit *audit = state;
    struct analysis *analysis = audit->analysis;
    const struct call *call = event->call;
    struct file_action actions[2];

    if (!chosen || analysis->recording->flight)
        return;
    audit->unknown_calls += !call->row && call_errno(call) != ENOSYS;
    if (!call_has_arguments(call))
        return;
    size_t count = actions_of_call(analysis, call, actions);
    for (size_t i = 0; i < count; i++)
        note_change(audit, task, &actions[i]);
    if ((count && actions[0].actions & ACTIONS_THAT_CHANGE) || (call->row->id == CALL_chdir && !call_errno(call)))
        audit->climbs += climbs(call);
    if (call->row->classes & CLASS_NET)
        note_network(audit, call, task);
    audit->asynchronous += call->row->id == CALL_io_submit && call->result > 0;
    if (memory_concern(call))
        note(audit, task, TOPIC_MEMORY, calls_name(analysis, call), memory_concern(call), call_errno(call));
    if (call_topics[call->row->id] && is_notable(call))
        note(audit, task, call_topics[call->row->id], calls_name(analysis, call), detail_of(analysis, event),
             call_errno(call));
    if ((call->row->id == CALL_execve || call->row->id == CALL_execveat) && call->returned &&
        call_errno(call) != ENOENT) {
        const char *path = calls_path(analysis, call, 0);

        note(audit, task, TOPIC_PROGRAMS, path ? path : task->life->program, call->result ? NULL : task->life->command,
             call_errno(call));
    }
}

static void take_record(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct audit *audit = state;
    const struct record *record = event->record;
    struct file_action action;

    if (!chosen)
        return;
    if (record->kind == RECORD_EXEC && (audit->analysis->recording->flight || !event->thread->in_call))
        note(audit, task, TOPIC_PROGRAMS, task->life->program, task->life->command, 0);
    if (record->kind == RECORD_RING && actions_of_ring(audit->analysis, event, &action))
        note_change(audit, task, &action);
    audit->opaque += record->kind == RECORD_RING && actions_ring_is_opaque((const struct record_ring *)record);
}

static void end(void *state)
{
    const struct audit *audit = state;
    const struct {
        u64 count;
        const char *what;
    } gaps[] = {
        {audit->unnamed, "changes and contacts whose file or address the trace does not name"},
        {audit->climbs, "paths with \"..\", which name another file than the one shown if a symbolic link came before"},
        {audit->opaque, "io_uring operations whose paths or addresses are not recorded"},
        {audit->asynchronous, "calls of io_submit, whose operations are not recorded"},
        {audit->unknown_calls, "calls that this version does not know"},
    };

    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i].count)
            coverage_add(audit->analysis, &report_audit, "%s: %llu", gaps[i].what, gaps[i].count);
}

static void print(void *state, struct sheet *sheet)
{
    struct audit *audit = state;

    for (enum topic topic = TOPIC_PROGRAMS; topic < TOPIC_LIMIT; topic++) {
        sheet_whole_table(sheet, topics[topic].name, topics[topic].title);
        MAP_EACH(audit->findings, struct finding, finding)
            if (finding->topic == topic)
                SHEET_ROW(sheet, TIME("first", finding->first), NUMBER("count", finding->count),
                          NUMBER("pid", finding->pid), NUMBER("uid", finding->uid), TEXT("comm", finding->comm),
                          TEXT("error", finding->outcome),
                          TEXT(topics[topic].what,
                               finding->actions ? actions_text(audit->analysis, finding->actions) : finding->what),
                          TEXT(topics[topic].object, finding->object));
    }
}

const struct report report_audit = {
    "audit",
    "programs run, files changed, endpoints contacted, privileges used",
    {{"paths and addresses", POINT_PATHS}},
    sizeof(struct audit),
    begin,
    take_call,
    take_record,
    .end = end,
    .print = print,
    .must_be_whole = true,
};
