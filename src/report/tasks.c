#include "report/tasks.h"

#include <sys/wait.h>

#include "report/analysis.h"

#define COMMAND_LIMIT 2048

/* The ptrace recorder has a process's start only to a clock tick. */
#define START_TOLERANCE (10 * MILLISECOND)

static bool is_chosen(const struct report_options *options, const struct task *task)
{
    bool by_id = !options->pid_count, by_name = !options->comm_count;

    for (size_t i = 0; i < options->pid_count; i++)
        by_id |= options->pids[i] == task->tid || options->pids[i] == task->life->pid;
    for (size_t i = 0; i < options->comm_count; i++)
        by_name |= strncmp(options->comms[i], task->comm, COMM_SIZE - 1) == 0;
    return by_id && by_name;
}

void tasks_begin(struct analysis *analysis)
{
    struct tasks *tasks = &analysis->tasks;

    tasks->threads = analysis_map(analysis);
    tasks->processes = analysis_map(analysis);
    tasks->senders = analysis_map(analysis);
    tasks->no_life.comm = "idle";
    tasks->idle = (struct task){.comm = "idle", .label = "idle", .life = &tasks->no_life};
    tasks->idle.chosen = !analysis->options->pid_count && !analysis->options->comm_count;
}

static u64 key_of(const struct analysis *analysis, u32 id)
{
    return (u64)analysis->recording->boot << 32 | id;
}

bool tasks_has(const struct analysis *analysis, u32 id)
{
    return map_find_number(analysis->tasks.threads, key_of(analysis, id)) ||
           map_find_number(analysis->tasks.processes, key_of(analysis, id));
}

static struct life *life_obtain(struct analysis *analysis, u32 pid, u64 start_time)
{
    struct tasks *tasks = &analysis->tasks;
    struct life **slot = map_obtain_number(tasks->processes, key_of(analysis, pid), sizeof(*slot)), *life = *slot;

    if (!life ||
        (life->start_time && start_time && start_time - life->start_time + START_TOLERANCE > 2 * START_TOLERANCE)) {
        life = *slot = analysis_new_memory(analysis, sizeof(*life));
        *life = (struct life){.pid = pid, .comm = "?", .first = analysis->now, .number = (u32)tasks->life_count++};
        *(tasks->last ? &tasks->last->next : &tasks->first) = life;
        tasks->last = life;
    }
    life->start_time = life->start_time ? life->start_time : start_time;
    return life;
}

static void name_task(struct analysis *analysis, struct task *task, const char *comm)
{
    struct life *life = task->life;

    if (task->comm && (strcmp(task->comm, comm) == 0 || strcmp(comm, "?") == 0))
        return;
    task->comm = analysis_text(analysis, comm);
    task->label = analysis_format(analysis, "%s (%u)", comm, task->tid);
    task->chosen = is_chosen(analysis->options, task);
    life->chosen |= task->chosen;
    if (task->tid == life->pid || strcmp(life->comm, "?") == 0)
        life->comm = task->comm;
}

static struct task *task_obtain(struct analysis *analysis, struct life *life, u32 tid, const char *comm)
{
    struct task **slot = map_obtain_number(analysis->tasks.threads, key_of(analysis, tid), sizeof(*slot));

    if (!*slot || (*slot)->life != life) {
        *slot = analysis_new_memory(analysis, sizeof(**slot));
        **slot = (struct task){.tid = tid, .life = life};
        life->threads++;
    }
    name_task(analysis, *slot, comm);
    return *slot;
}

struct task *tasks_obtain(struct analysis *analysis, struct thread *thread)
{
    const struct process *process = thread->process;

    if (!thread->pid || !thread->tid)
        return thread->context = &analysis->tasks.idle;
    struct life *life = life_obtain(analysis, thread->pid, process->start_time);
    if (process->start_time)
        life->uid = process->uid;
    if (!life->parent && process->parent) {
        struct life **parent = map_find_number(analysis->tasks.processes, key_of(analysis, process->parent));

        /* Only an older process, so that the tree has no loop whatever the file says. */
        if (parent && (*parent)->number < life->number && !(*parent)->ended)
            life->parent = *parent;
    }
    return thread->context = task_obtain(analysis, life, thread->tid, thread->comm);
}

struct task *tasks_named(struct analysis *analysis, const struct record *record, size_t field)
{
    u32 tid = (u32)event_number(record, field);

    if (!tid)
        return &analysis->tasks.idle;
    struct named_task *named = &analysis->tasks.named[tid % NAMED_CACHE_SIZE];
    u64 key = key_of(analysis, tid);
    if (named->key != key || !named->slot)
        *named = (struct named_task){key, map_find_number(analysis->tasks.threads, key)};
    if (LIKELY(named->slot))
        return *named->slot;
    const char *comm = event_text(record, field);
    return task_obtain(analysis, life_obtain(analysis, tid, 0), tid, *comm ? comm : "?");
}

static void note_command(struct analysis *analysis, struct life *life, const struct process *process)
{
    const struct buffer *words = &process->command_line;
    struct buffer *text = &analysis->scratch;

    if (process->program.length)
        life->program = analysis_bytes(analysis, process->program.data, process->program.length);
    text->length = 0;
    for (size_t at = 0; at < words->length && text->length < COMMAND_LIMIT;) {
        size_t length = strnlen(words->data + at, words->length - at);
        const char *quote = !length || memchr(words->data + at, ' ', length) ? "'" : "";

        buffer_format(text, "%s%s%.*s%s", at ? " " : "", quote, (int)MINIMUM(length, COMMAND_LIMIT), words->data + at,
                      quote);
        at += length + 1;
    }
    if (text->length >= COMMAND_LIMIT) {
        text->length = COMMAND_LIMIT;
        buffer_text(text, "...");
    }
    life->command = text->length ? analysis_bytes(analysis, text->data, text->length) : NULL;
}

static void note_fork(struct analysis *analysis, struct task *parent, const struct record_fork *fork)
{
    if (fork->record.code & FORK_THREAD || !fork->child_pid || !fork->child_tid)
        return;
    struct life *life = life_obtain(analysis, fork->child_pid, fork->child_start_time);
    if (parent->life->number >= life->number)
        return;
    life->parent = parent->life;
    life->born = true;
    life->first = analysis_time(analysis, &fork->record);
    if (!life->program && !life->command) {
        life->program = parent->life->program;
        life->command = parent->life->command;
    }
    if (life->threads)
        return;
    life->uid = parent->life->uid;
    task_obtain(analysis, life, fork->child_tid, parent->comm);
    if (!(fork->record.code & FORK_FOLLOWED) && !analysis->recording->flight)
        life->last = life->first;
}

static const char **sender_of(struct analysis *analysis, const struct life *life, u64 signal)
{
    return MAP_AT(analysis->tasks.senders, const char *, (u64)life, signal);
}

static const char *kernel_sender(struct analysis *analysis, u64 signal, s32 code, u64 address)
{
    const char *name = abi_signal_code_name(signal, code);
    bool fault = signal == ABI_SIGSEGV || signal == ABI_SIGBUS || signal == ABI_SIGILL || signal == ABI_SIGFPE;

    return name && fault ? analysis_format(analysis, "the kernel: %s at %#llx", name, address) : "the kernel";
}

static void note_signal(struct analysis *analysis, struct life *life, const struct record_signal *signal)
{
    u32 number = signal->record.code;
    const char **sender = sender_of(analysis, life, number);
    s32 code;
    u64 address;

    memcpy(&code, signal->info + 8, sizeof(code));
    memcpy(&address, signal->info + 16, sizeof(address));
    if (signal->sender && code <= 0)
        *sender =
            analysis_format(analysis, "%s (%u)", *signal->sender_comm ? signal->sender_comm : "?", signal->sender);
    else if (code > 0 && !*sender)
        *sender = kernel_sender(analysis, number, code, address);
}

static void note_event(struct analysis *analysis, const struct record *record, struct task *task)
{
    static const char oom_killer[] = "the out-of-memory killer";

    if (record->code == EVENT_signal_send) {
        u64 signal = EVENT_NUMBER(record, signal_send, signal);
        const char **sender = sender_of(analysis, EVENT_TASK(analysis, record, signal_send, task)->life, signal);

        if ((s64)EVENT_NUMBER(record, signal_send, code) <= 0 && *sender != oom_killer)
            *sender = task->label;
        else if (!*sender)
            *sender = "the kernel";
    } else if (record->code == EVENT_fault_signal) {
        u64 signal = EVENT_NUMBER(record, fault_signal, signal);

        *sender_of(analysis, task->life, signal) =
            kernel_sender(analysis, signal, (s32)EVENT_NUMBER(record, fault_signal, code),
                          EVENT_NUMBER(record, fault_signal, address));
    } else if (record->code == EVENT_oom_kill) {
        *sender_of(analysis, EVENT_TASK(analysis, record, oom_kill, task)->life, SIGKILL) = oom_killer;
    }
}

static void note_exit(struct analysis *analysis, struct life *life, const struct record_exit *exit)
{
    if (exit->record.code & (EXIT_PROCESS | EXIT_DETACHED))
        life->last = analysis_time(analysis, &exit->record);
    life->detached |= exit->record.code & EXIT_DETACHED;
    if (!(exit->record.code & EXIT_PROCESS) || exit->record.code & EXIT_DETACHED)
        return;
    life->ended = true;
    life->status = exit->status;
    if (WIFSIGNALED(life->status))
        life->killer = *sender_of(analysis, life, WTERMSIG(life->status));
}

void tasks_note(struct analysis *analysis, const struct event *event, struct task *task)
{
    const struct record *record = event->record;

    if (record->kind == RECORD_EVENT)
        note_event(analysis, record, task);
    else if (!task->tid)
        return;
    else if (record->kind == RECORD_EXEC ||
             (record->kind == RECORD_FACT && (record->code == FACT_COMMAND_LINE || record->code == FACT_PROGRAM)))
        note_command(analysis, task->life, event->thread->process);
    else if (record->kind == RECORD_FORK)
        note_fork(analysis, task, (const struct record_fork *)record);
    else if (record->kind == RECORD_SIGNAL)
        note_signal(analysis, task->life, (const struct record_signal *)record);
    else if (record->kind == RECORD_EXIT)
        note_exit(analysis, task->life, (const struct record_exit *)record);
}

bool life_is_lost(const struct analysis *analysis, const struct life *life)
{
    return !life->last && analysis->lost_at && analysis->lost_at >= life->seen;
}

u64 life_end(const struct analysis *analysis, const struct life *life)
{
    u64 end = life->last ? life->last : life_is_lost(analysis, life) ? life->seen : analysis->now;

    return MAXIMUM(end, life->first);
}

bool life_is_chosen(const struct analysis *analysis, const struct life *life)
{
    const struct task stand_in = {.chosen = life->chosen};

    return analysis_chooses(analysis, &stand_in, MAXIMUM(life->first, analysis->first), life_end(analysis, life));
}

const char *life_outcome(struct analysis *analysis, const struct life *life, bool killer)
{
    if (life_is_lost(analysis, life))
        return "unknown after a loss";
    if (!life->ended)
        return life->detached ? "detached" : life->last ? "not followed" : "running";
    if (!WIFSIGNALED(life->status))
        return analysis_format(analysis, "exit %u", WEXITSTATUS(life->status));
    const char *name = abi_signal_name(WTERMSIG(life->status));
    killer = killer && life->killer;
    return analysis_format(analysis, "killed by %s%s%s%s", name ? name : "a signal",
                           WCOREDUMP(life->status) ? " (core dumped)" : "", killer ? " from " : "",
                           killer ? life->killer : "");
}

const char *life_command(const struct life *life)
{
    return life->command ? life->command : life->program ? life->program : life->comm;
}
