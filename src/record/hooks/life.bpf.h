/* Fork, exec and exit. Their records keep the reader's picture of the threads, so no trace point turns them off. */
#pragma once

#include "record/hooks/signals.bpf.h"
#include "record/hooks/syscalls.bpf.h"

#define EXEC_NOT_READABLE 1 /* BINPRM_FLAGS_ENFORCE_NONDUMP */
#define THREADS_EXAMINED 32

/* The child is marked here, before it can run, so its first call is seen. Returns whether it is traced. */
static INLINE bool child_follow(struct traced *parent, struct task_struct *task, u64 address)
{
    struct traced *child = thread_obtain(task);

    if (!child) {
        __sync_fetch_and_add(&status.lost_threads, 1);
        return false;
    }
    thread_identify(child, address);
    child->points = parent->points;
    child->follow = parent->follow;
    child->by_cgroup = parent->by_cgroup;
    child->header.time = parent->header.time;
    child->phase = PHASE_NEWBORN;
    child->claim = parent->claim;
    child->header.cpu = parent->header.cpu;
    thread_start(child);
    return true;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *context)
{
    struct task_struct *task = (struct task_struct *)context[0], *new = (struct task_struct *)context[1];
    struct traced *thread = thread_traced(task);
    struct ring_writer writer;

    if (!thread || thread->phase == PHASE_WAITING || !thread_check(thread, task))
        return 0;
    u64 address = kernel_address(new);
    bool opened = thread_open_named(&writer, thread, thread_now(thread)), is_thread = new->tgid == task->tgid;
    bool followed = (is_thread || thread->follow) && child_follow(thread, new, address);
    struct traced *child = followed ? thread_of(new) : NULL;

    if (child)
        child->header.code = arch_call_number((struct pt_regs *)bpf_task_pt_regs(task));
    if (!opened)
        return 0;
    u32 code = is_thread * FORK_THREAD | followed * FORK_FOLLOWED | (new->files == task->files) * FORK_SHARES_FILES |
               (new->fs == task->fs) * FORK_SHARES_DIRECTORY;
    struct record_fork *record = emit_start(&writer, thread, RECORD_FORK, sizeof(*record), code);
    if (record) {
        record->child_pid = task_pid((struct task_struct *)address);
        record->child_tid = task_tid(address);
        record->child_start_time = new->group_leader->start_boottime;
        ring_commit(&writer, sizeof(*record));
    }
    if (child)
        thread_name(child);
    ring_end(&writer);
    return 0;
}

static INLINE u32 exec_traits(struct linux_binprm *program)
{
    return (BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) ? EXEC_PRIVILEGED : 0) |
           (BPF_CORE_READ(program, vma, vm_flags) & ABI_PROT_EXEC ? EXEC_STACK_RUNS : 0); /* VM_EXEC is the same bit */
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *context)
{
    struct task_struct *task = (struct task_struct *)context[0];
    struct linux_binprm *program = (struct linux_binprm *)context[2];
    struct traced *thread = thread_traced(task);
    struct ring_writer writer;

    if (!thread)
        return 0;
    if (settings.unprivileged && (program->per_clear || program->interp_flags & EXEC_NOT_READABLE)) {
        __sync_fetch_and_add(&status.privileged_execs, 1);
        thread_detach(thread);
        return 0;
    }
    thread->launching = false;
    struct mm_struct *mm = task->mm;
    struct image image = {program->exec, mm->arg_start, mm->arg_end, mm->env_start, mm->env_end, exec_traits(program)};
    u64 now = thread_now(thread), entered = thread->header.time;
    u32 former_tid = thread->header.tid ?: task_tid(bpf_get_current_task());
    bool held = thread->phase == PHASE_HELD && !settings.counting;
    bool opened = thread_open(&writer, thread, held ? entered : now);

    /* Only now can a held call's arguments still be found, so its fate is settled here. */
    if (opened && held && call_passes(0, now - entered))
        call_emit_late(thread, 0);
    else if (held)
        thread->phase = PHASE_HIDDEN;
    thread->header.time = settings.counting ? entered : now;
    if (opened && (thread->phase == PHASE_OPEN || thread->phase == PHASE_FOUND))
        call_capture_image(thread, &image);
    thread->pending = 0;
    thread->task = 0;
    thread_refresh(thread);
    if (opened) {
        thread->header.time = now;
        thread_name(thread);
        call_emit_exec(&writer, thread, former_tid, &image);
        thread->header.time = settings.counting ? entered : now;
        ring_end(&writer);
    }
    return 0;
}

/* io_uring's workers are threads of the process, are never traced, and may be the last to end. */
SUBPROGRAM int only_workers_remain(void)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    char *head = (char *)BPF_CORE_READ(task, signal) + bpf_core_field_offset(struct signal_struct, thread_head);
    char *node = head;
    u32 seen = 0;

    KEEP_LOOP
    for (int turn = 0; turn < THREADS_EXAMINED; turn++) {
        bpf_probe_read_kernel(&node, sizeof(node), node);
        if (node == head)
            break;
        struct task_struct *other = (void *)(node - bpf_core_field_offset(struct task_struct, thread_node));
        /* In Linux 6.1 a worker drops its flag just before it ends. No other thread of a process has that pointer. */
        u32 flags = BPF_CORE_READ(other, flags) | (BPF_CORE_READ(other, worker_private) ? PF_IO_WORKER : 0);
        if (!(flags & (PF_IO_WORKER | PF_EXITING)))
            return false;
        seen |= flags;
    }
    /* Past the threads examined, it is enough that the whole process is ending. */
    return seen & PF_IO_WORKER && (node == head || BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT);
}

SEC("tp_btf/sched_process_exit")
int on_task_exit(u64 *context)
{
    struct task_struct *task = (struct task_struct *)context[0];
    struct traced *thread = thread_of(task);
    struct ring_writer writer;

    if (!thread)
        return 0;
    bool traced = thread->traced && thread_check(thread, task) && __sync_lock_test_and_set(&thread->traced, 0);
    thread_set_mark(thread, 0);
    if (!traced)
        return 0;
    signal_emit_fatal(thread, task);

    /* Two threads that end together can both find none left. */
    struct signal_struct *group = task->signal;
    struct traced *first = thread_of(task->group_leader);
    bool last = (group->live.counter == 0 || only_workers_remain()) &&
                (!first || !__sync_lock_test_and_set(&first->process_ended, 1));
    if (thread_open_named(&writer, thread, thread_now(thread))) {
        struct record_exit *record = emit_start(&writer, thread, RECORD_EXIT, sizeof(*record), last ? EXIT_PROCESS : 0);

        if (record) {
            record->status = last && group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : task->exit_code;
            record->unused = 0;
            ring_commit(&writer, sizeof(*record));
        }
        ring_end(&writer);
    }
    if (__sync_fetch_and_add(&status.live, -1) == 1)
        ring_doorbell();
    return 0;
}
