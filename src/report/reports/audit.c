/* For a security review. It errs towards listing too much, is never cut short, and says what it could not see. */
#include <errno.h>

#include "abi/values.h"
#include "report/actions.h"
#include "report/calls.h"
#include "report/concerns.h"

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

struct finding {
    enum topic topic;
    const char *what, *object, *comm, *outcome;
    u32 actions, pid, uid;
    u64 count, first;
};

struct audit {
    struct analysis *analysis;
    struct map *findings;
    struct map *mappings; /* by path: whether it was mapped to be changed, and to run, as ABI_PROT_ bits */
    u64 unnamed, opaque, asynchronous, unknown_calls;
};

static void begin(void *state, struct analysis *analysis)
{
    *(struct audit *)state = (struct audit){analysis, analysis_map(analysis), analysis_map(analysis)};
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
    const char *daemon = concern_daemon(name, &audit->analysis->scratch);

    if (daemon)
        note(audit, task, TOPIC_HANDOFFS, daemon, name, error);
}

static void note_change(struct audit *audit, const struct task *task, const struct file_action *action)
{
    if (!(action->actions & ACTIONS_THAT_CHANGE))
        return;
    audit->unnamed += !action->path || concern_hides_file(action->path);
    if (!action->path)
        return;
    struct finding *finding = note(audit, task, TOPIC_FILES, NULL, action->path, 0);
    finding->actions |= action->actions & ACTIONS_THAT_CHANGE;
    if (finding->count == 1)
        note_handoff(audit, task, action->path, 0);
}

/* Two mappings of one file do the work of one that is writable and executable. */
static void note_mapping(struct audit *audit, const struct call *call, const struct task *task,
                         const struct file_action *action)
{
    const u32 both = ABI_PROT_WRITE | ABI_PROT_EXEC;
    u32 use = (action->actions >> ACTION_SHARED & 1 ? ABI_PROT_WRITE : 0) | (call->slots[2] & ABI_PROT_EXEC);

    if (use && action->path && (*MAP_AT(audit->mappings, u32, (u64)action->path) |= use) == both)
        note(audit, task, TOPIC_MEMORY, calls_name(audit->analysis, call),
             analysis_format(audit->analysis, "%s is mapped both for writing and to run", action->path), 0);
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
                (call->slots[0] != ABI_AF_NETLINK && (call->slots[1] & ABI_SOCK_TYPE_MASK) == ABI_SOCK_RAW))) {
        note_endpoint(audit, task, "raw socket", "(any)", error);
    } else if (call_classes(call) & CLASS_WRITE || id == CALL_sendmmsg) {
        for (size_t i = 0; i < call->blob_count; i++)
            if (call->blobs[i].type == BLOB_SOCKADDR)
                note_endpoint(audit, task, "send", calls_address(analysis, call, call->blobs[i].index), error);
    }
}

/* Netlink changes addresses, routes and the firewall. Its messages are not decoded, so questions are listed too. */
static void note_netlink(struct audit *audit, const struct call *call, const struct task *task)
{
    int from, to;

    calls_transfer(call, &from, &to);
    const struct file *file = call_id(call) == CALL_sendmmsg ? call->files[0] : to >= 0 ? call->files[to] : NULL;
    if (!file || file->kind != FILE_SOCKET || file->family != ABI_AF_NETLINK)
        return;
    const char *protocol = abi_constant_name(&type_netlink_protocol, call->abi, file->protocol);
    note(audit, task, TOPIC_ENDPOINTS, "send",
         protocol ? protocol : analysis_format(audit->analysis, "netlink protocol %d", file->protocol),
         call_errno(call));
}

/* Signals among the traced processes are their own affair. Another file, such as a snapshot, shows strangers too. */
static void note_signal(struct audit *audit, const struct call *call, const struct task *task)
{
    struct analysis *analysis = audit->analysis;
    enum call_id id = call_id(call);
    u64 number = call_argument(call, id == CALL_tgkill || id == CALL_rt_tgsigqueueinfo ? 2 : 1);
    s32 target = (s32)call_argument(call, 0);

    if (!number || (id != CALL_pidfd_send_signal && target > 0 && !analysis->twins && tasks_has(analysis, target)))
        return;
    const char *whom = id == CALL_pidfd_send_signal ? "a pidfd's process"
                       : target > 0                 ? analysis_format(analysis, "%d", target)
                       : target == 0                ? "its own process group"
                       : target == -1               ? "every process"
                                                    : analysis_format(analysis, "process group %lld", -(s64)target);
    const char *name = abi_signal_name(number) ?: analysis_format(analysis, "signal %lld", (s64)number);
    note(audit, task, TOPIC_PTRACE, calls_name(analysis, call), analysis_format(analysis, "%s to %s", name, whom),
         call_errno(call));
}

/* Calls that come by the million, each with other addresses, are told by their first argument and their target. */
static const char *detail_of(struct analysis *analysis, const struct event *event)
{
    const struct call *call = event->call;
    const struct abi_type *type = call->row->arguments[0].type;

    if (call->row->id == CALL_ioctl || (concern_topic(call) != TOPIC_PTRACE && call->row->id != CALL_bpf))
        return analysis_text(analysis, calls_describe(analysis, event));
    const char *name = type->constants ? abi_constant_name(type, call->abi, call_argument(call, 0)) : NULL;
    if (call->row->id == CALL_ptrace)
        return analysis_format(analysis, "%s of %lld", name ? name : "a request", (s64)call_argument(call, 1));
    return name ? name
                : analysis_format(analysis, "%s %lld", call->row->arguments[0].name, (s64)call_argument(call, 0));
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
    if (count && call->row->id == CALL_mmap)
        note_mapping(audit, call, task, actions);
    if (call->row->classes & CLASS_NET)
        note_network(audit, call, task);
    note_netlink(audit, call, task);
    if ((call->row->classes & (CLASS_SIGNAL | CLASS_PROCESS)) == (CLASS_SIGNAL | CLASS_PROCESS))
        note_signal(audit, call, task);
    audit->asynchronous += call->row->id == CALL_io_submit && call->result > 0;
    if (concern_memory(call))
        note(audit, task, TOPIC_MEMORY, calls_name(analysis, call), concern_memory(call), call_errno(call));
    if (concern_topic(call))
        note(audit, task, concern_topic(call), calls_name(analysis, call), detail_of(analysis, event),
             call_errno(call));
    if ((call->row->id == CALL_execve || call->row->id == CALL_execveat) && call->returned &&
        call_errno(call) != ENOENT) {
        const char *path = calls_path(analysis, call, 0);

        note(audit, task, TOPIC_PROGRAMS, path ? path : task->life->program, call->result ? NULL : task->life->command,
             call_errno(call));
    }
}

static const char *about_program(struct audit *audit, const struct task *task, const char *fact)
{
    return analysis_format(audit->analysis, "%s %s", task->life->program ?: task->life->comm, fact);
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
    if (record->kind == RECORD_EXEC && record->code & EXEC_PRIVILEGED)
        note(audit, task, TOPIC_IDENTITY, "exec", about_program(audit, task, "runs with other ids or capabilities"), 0);
    if (record->kind == RECORD_EXEC && record->code & EXEC_STACK_RUNS)
        note(audit, task, TOPIC_MEMORY, "exec", about_program(audit, task, "has an executable stack"), 0);
    if (record->kind == RECORD_RING && actions_of_ring(audit->analysis, event, &action))
        note_change(audit, task, &action);
    audit->opaque += record->kind == RECORD_RING && actions_ring_is_opaque(event);
}

static void end(void *state)
{
    const struct audit *audit = state;
    const struct {
        u64 count;
        const char *what;
    } gaps[] = {
        {audit->unnamed, "changes and contacts whose file or address the trace does not name"},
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
