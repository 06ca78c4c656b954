#include "record/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "kernel/detach.h"
#include "record/proc.h"

#define KERNEL_THREAD_FLAG 0x200000
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_FLAGS = 9
};

static uid_t sole_uid(struct buffer *status)
{
    char *at;
    unsigned long real = strtoul(proc_field(status, "Uid"), &at, 10), effective = strtoul(at, &at, 10);

    return real == effective && real == strtoul(at, NULL, 10) ? (uid_t)real : (uid_t)-1;
}

int targets_explain_refusal(struct error *error, u32 pid)
{
    struct buffer status = {0}, yama = {0};
    long scope = buffer_read_file(&yama, "/proc/sys/kernel/yama/ptrace_scope", 16) == 0
                     ? strtol(buffer_string(&yama), NULL, 10)
                     : 0;

    proc_read(&status, pid, "status");
    long tracer = strtol(proc_field(&status, "TracerPid"), NULL, 10);
    if (sole_uid(&status) != geteuid() && geteuid() != 0)
        error_set(error, "pid %u is another user's process: tracing it needs root or CAP_SYS_PTRACE", pid);
    else if (tracer)
        error_set(error, "pid %u is already under ptrace, by pid %ld: use the BPF recorder, which needs root", pid,
                  tracer);
    else if (scope > 0)
        error_set(error, "Yama forbids tracing pid %u, as kernel.yama.ptrace_scope is %ld: %s", pid, scope,
                  scope < 3 ? "run as root or with CAP_SYS_PTRACE" : "only root's BPF recorder can");
    else
        error_set(error, "tracing pid %u needs CAP_SYS_PTRACE: it is set-id, holds capabilities or is not dumpable%s",
                  pid, prctl(PR_GET_SECCOMP) > 0 ? ", or this process's seccomp filter forbids ptrace" : "");
    buffer_free(&status);
    buffer_free(&yama);
    error->number = EPERM;
    return -1;
}

/* Opening a process's memory passes the very checks of ptrace, and does nothing to it. */
static bool may_trace(u32 pid)
{
    DIR *threads = geteuid() == 0 ? NULL : proc_list(pid, "task");
    bool allowed = geteuid() == 0;
    char path[64];

    /* A first thread that has ended has no memory, so its answer means nothing. */
    for (u32 tid, asked = 0; proc_next(threads, &tid);) {
        struct buffer text = {0};

        snprintf(path, sizeof(path), "/proc/%u/task/%u/mem", pid, tid);
        if (!asked && proc_read(&text, tid, "stat") == 0 && proc_stat_field(&text, STAT_STATE) != 'Z') {
            int fd = open(path, O_RDONLY | O_CLOEXEC);

            asked = fd >= 0 || errno == EACCES || errno == EPERM;
            allowed = fd >= 0;
            io_close(&fd);
        }
        buffer_free(&text);
    }
    return allowed;
}

static int gone(struct error *error, u32 pid)
{
    error_set(error, "pid %u: no such process", pid);
    error->number = ESRCH;
    return -1;
}

static int check(struct target *target, struct buffer *text, struct error *error)
{
    u32 pid = target->pid;

    if (proc_read(text, pid, "stat") == 0 && proc_stat_field(text, STAT_FLAGS) & KERNEL_THREAD_FLAG)
        return error_set(error, "pid %u is a kernel thread, which makes no system calls", pid);
    if (proc_read(text, pid, "status") < 0 ||
        (*proc_field(text, "State") == 'Z' && strtol(proc_field(text, "Threads"), NULL, 10) <= 1))
        return gone(error, pid);
    target->uid = sole_uid(text);
    bool allowed = may_trace(pid);
    /* If the pidfd's process still exists, all this was read about it and not about an heir to its number. */
    if (proc_id_of_pidfd(target->pidfd) != pid)
        return gone(error, pid);
    return allowed ? 0 : targets_explain_refusal(error, pid);
}

static int add(struct targets *targets, u32 pid, struct error *error)
{
    struct target target = {.pid = pid};
    struct buffer text = {0};

    if (map_find_number(&targets->by_pid, pid))
        return 0;
    target.pidfd = proc_open_pidfd(pid);
    int result = target.pidfd >= 0                                      ? check(&target, &text, error)
                 : errno == ESRCH || errno == EINVAL || errno == ENOENT ? gone(error, pid)
                                                                        : error_system(error, "pid %u", pid);
    if (result == 0)
        *(struct target *)map_obtain_number(&targets->by_pid, pid, sizeof(target)) = target;
    else
        io_close(&target.pidfd);
    buffer_free(&text);
    return result;
}

static int prepare(struct error *error)
{
    detach_allow_many();
    if (!proc_is_ours())
        return error_set(error, "/proc is missing or shows another pid namespace: mount one for this namespace");
    return 0;
}

int targets_add_process(struct targets *targets, u32 pid, struct error *error)
{
    struct buffer status = {0};

    if (prepare(error) < 0)
        return -1;
    if (proc_read(&status, pid, "status") == 0)
        pid = (u32)strtoul(proc_field(&status, "Tgid"), NULL, 10);
    buffer_free(&status);
    return add(targets, pid, error);
}

int targets_add_group(struct targets *targets, u32 group, struct error *error)
{
    struct buffer text = {0};
    int result = prepare(error);
    DIR *processes = result == 0 ? proc_list(0, NULL) : NULL;
    bool any = false;

    for (u32 pid; proc_next(processes, &pid);) {
        if (result < 0 || pid == (u32)getpid() || proc_read(&text, pid, "stat") < 0 ||
            proc_stat_field(&text, STAT_GROUP) != group)
            continue;
        if (add(targets, pid, error) == 0)
            any = true;
        else if (error->number != ESRCH)
            result = -1;
    }
    buffer_free(&text);
    return result == 0 && !any ? error_set(error, "process group %u: no such process group", group) : result;
}

struct children {
    u32 *pids;
    size_t count;
};

void targets_add_descendants(struct targets *targets, void (*notice)(const char *text))
{
    DIR *processes = proc_list(0, NULL);
    struct map families = {0};
    struct buffer text = {0};
    struct error error;

    for (u32 pid; proc_next(processes, &pid);) {
        if (pid == (u32)getpid() || proc_read(&text, pid, "stat") < 0)
            continue;
        struct children *children =
            map_obtain_number(&families, proc_stat_field(&text, STAT_PARENT), sizeof(*children));
        *ARRAY_APPEND(children->pids, children->count) = pid;
    }
    /* The walk goes on below a process that is left out. */
    struct children queue = {0};
    MAP_EACH(&targets->by_pid, struct target, target)
        *ARRAY_APPEND(queue.pids, queue.count) = target->pid;
    for (size_t next = 0; next < queue.count; next++) {
        struct children *children = map_find_number(&families, queue.pids[next]);

        while (children && children->count > 0) {
            u32 pid = children->pids[--children->count];

            if (add(targets, pid, &error) < 0 && error.number != ESRCH)
                notice(error.text);
            *ARRAY_APPEND(queue.pids, queue.count) = pid;
        }
    }
    MAP_EACH(&families, struct children, children)
        free(children->pids);
    map_free(&families);
    free(queue.pids);
    buffer_free(&text);
}

void targets_remove(struct targets *targets, u32 pid)
{
    struct target *target = map_find_number(&targets->by_pid, pid);

    if (target) {
        io_close(&target->pidfd);
        map_remove(&targets->by_pid, target);
    }
}

bool targets_belong_to(const struct targets *targets, uid_t uid)
{
    MAP_EACH(&targets->by_pid, struct target, target)
        if (target->uid != uid)
            return false;
    return true;
}
