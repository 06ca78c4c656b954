/* Starting, naming and ending a traced thread, and taking a lane for its records. */
#pragma once

#include "record/hooks/environment.bpf.h"

#include "record/hooks/emit.h"

/* A task's id in the tracer's pid namespace, or 0. */
SUBPROGRAM int task_tid(u64 task)
{
    return (int)kernel_tid_in((struct task_struct *)task, settings.pid_namespace);
}

static INLINE u32 task_pid(struct task_struct *task)
{
    return task_tid((u64)BPF_CORE_READ(task, group_leader));
}

/* Whether the task is in the traced cgroup, or below it. */
static INLINE bool task_in_cgroup(struct task_struct *task)
{
    u64 depth = status.cgroup_depth, wanted = BOUND(depth, CGROUP_MISSING_LIMIT) ? status.cgroup_ids[depth] : 0;
    struct cgroup *cgroup = task->cgroups->dfl_cgrp;

#pragma nounroll
    for (int level = 0; wanted && level < CGROUP_DEPTH; level++) {
        struct cgroup_subsys_state *parent = cgroup->self.parent;

        if (cgroup->kn->id == wanted)
            return true;
        if (!parent)
            break;
        cgroup = parent->cgroup;
    }
    return false;
}

SUBPROGRAM int current_in_cgroup(void)
{
    return task_in_cgroup(bpf_get_current_task_btf());
}

/* Fills in all but the header. */
SUBPROGRAM int task_describe(u64 address, struct record_task *record)
{
    struct task_struct *task = (struct task_struct *)address, *leader = BPF_CORE_READ(task, group_leader);

    if (!record)
        return 0;
    record->start_time = BPF_CORE_READ(leader, start_boottime);
    record->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
    record->parent = task_pid(BPF_CORE_READ(task, real_parent));
    record->inner_pid = kernel_own_upid(leader).nr;
    record->inner_tid = kernel_own_upid(task).nr;
    record->uid = BPF_CORE_READ(task, cred, uid.val);
    __builtin_memset(record->comm, 0, COMM_SIZE);
    bpf_core_read_str(record->comm, COMM_SIZE, &task->comm);
    return 0;
}

/* Moves the thread to another mark. It is counted in the new one before it leaves the old. */
static INLINE void thread_set_mark(struct traced *thread, u32 mark)
{
    u64 index = mark - 1ULL;

    if (BOUND(index, MARK_ANY))
        __sync_fetch_and_add(&status.marks[index], 1);
    index = __sync_lock_test_and_set(&thread->mark, mark) - 1ULL;
    if (BOUND(index, MARK_ANY))
        __sync_fetch_and_add(&status.marks[index], -1);
}

static INLINE void thread_identify(struct traced *thread, u64 task)
{
    thread_set_mark(thread, (u32)BPF_CORE_READ((struct task_struct *)task, tgid) % MARK_COUNT + 1);
    thread->task = task;
    thread->header.tid = task_tid(task);
    thread->header.pid = task_pid((struct task_struct *)task);
    thread->named = false;
}

/* Writes the thread's RECORD_TASK. Without room it waits for the next hook, so it is not counted as lost. */
SUBPROGRAM int thread_name(struct traced *thread)
{
    struct ring_writer writer;
    struct record_task *record;

    if (!thread || !ring_resume(&writer, thread->claim))
        return 0;
    if (ring_used(writer.lane) + sizeof(*record) > (writer.lane->room ?: writer.lane->mask - writer.lane->mask / 8))
        return 0;
    record = emit_start_aside(&writer, &thread->header, RECORD_TASK, sizeof(*record), 0);
    if (!record)
        return 0;
    task_describe(thread->task, record);
    ring_commit(&writer, sizeof(*record));
    thread->named = true;
    return 0;
}

/* Returns whether this call started it. */
static INLINE bool thread_start(struct traced *thread)
{
    /* Counted first, so that the collector never sees none live while one is. */
    __sync_fetch_and_add(&status.live, 1);
    if (!__sync_lock_test_and_set(&thread->traced, 1))
        return true;
    __sync_fetch_and_add(&status.live, -1);
    return false;
}

/* Takes a lane for a record made outside the thread's own sequence. */
static INLINE bool aside_open(struct ring_writer *writer, struct record *header, u32 pid, u32 tid)
{
    u32 cpu = bpf_get_smp_processor_id();

    *header = (struct record){.cpu = cpu, .pid = pid, .tid = tid, .time = bpf_ktime_get_boot_ns()};
    return ring_begin(writer, cpu);
}

/* Stops tracing a thread that lives on. */
SUBPROGRAM int thread_detach(struct traced *thread)
{
    struct ring_writer writer;
    struct record header;

    if (!thread)
        return 0;
    thread->points = 0;
    thread->ordered = false;
    if (!__sync_lock_test_and_set(&thread->traced, 0))
        return 0;
    if (thread->header.tid && aside_open(&writer, &header, thread->header.pid, thread->header.tid)) {
        struct record_exit *record = emit_start_aside(&writer, &header, RECORD_EXIT, sizeof(*record), EXIT_DETACHED);

        if (record) {
            record->status = record->unused = 0;
            ring_commit(&writer, sizeof(*record));
        }
        ring_end(&writer);
    }
    __sync_fetch_and_add(&status.live, -1);
    return 0;
}

/* The collector merges by time, so a thread's times must rise even where the clock, read on two CPUs, does not. */
static INLINE u64 thread_now(const struct traced *thread)
{
    u64 now = bpf_ktime_get_boot_ns();

    return LIKELY(now > thread->header.time) ? now : thread->header.time + 1;
}

/* Takes a lane for the thread's records at `time`. */
static INLINE bool thread_open(struct ring_writer *writer, struct traced *thread, u64 time)
{
    u32 cpu = bpf_get_smp_processor_id();

    thread->header.cpu = cpu;
    thread->header.time = time;
    if (UNLIKELY(!ring_begin(writer, cpu))) {
        thread->header.sequence++;
        return false;
    }
    thread->claim.ring = writer->key;
    thread->claim.lane = writer->lane->index;
    return true;
}

/* Notes what RECORD_TASK is made from. Returns false if the thread has left the traced cgroup. */
SUBPROGRAM int thread_refresh(struct traced *thread)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    if (!thread)
        return false;
    if (!thread->task)
        thread_identify(thread, (u64)task);
    thread->named = false;
    bpf_core_read(thread->comm, sizeof(thread->comm), &task->comm);
    thread->cred = (u64)BPF_CORE_READ(task, cred);
    thread->cgroups = (u64)BPF_CORE_READ(task, cgroups);
    if (!settings.by_cgroup || !thread->by_cgroup || current_in_cgroup())
        return true;
    thread_detach(thread);
    return false;
}

/* Comparing what the task has now is cheaper than three more hooks, and misses nothing. */
static INLINE bool thread_check(struct traced *thread, struct task_struct *task)
{
    const u64 *comm = (const u64 *)task->comm;

    if (LIKELY(thread->comm[0] == comm[0] && thread->comm[1] == comm[1] && thread->cred == (u64)task->cred &&
               thread->cgroups == (u64)task->cgroups))
        return true;
    return thread_refresh(thread);
}

/* thread_open for the running thread, which it names first if need be. */
static INLINE bool thread_open_named(struct ring_writer *writer, struct traced *thread, u64 time)
{
    if (!thread_open(writer, thread, time))
        return false;
    if (UNLIKELY(!thread->named))
        thread_name(thread);
    return true;
}
