/* Threads, forks and execs in awkward orders. With "-" as its first argument it ends at once, with status 7. */
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>

#include "cases.h"

static void start_thread(void *(*run)(void *))
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0);
}

static void *exec_self(void *unused)
{
    execl("/proc/self/exe", "second", "-", NULL);
    return unused;
}

static void exec_in_thread(void)
{
    start_thread(exec_self);
    for (;;)
        pause();
}

static void thread_execs(void)
{
    REQUIRE(in_child(exec_in_thread) == 7 << 8);
}

static pthread_t first_thread;

static void *outlive(void *unused)
{
    REQUIRE(pthread_join(first_thread, NULL) == 0 && access("/after/main", F_OK) < 0);
    _exit(5);
    return unused;
}

static void leave_early(void)
{
    first_thread = pthread_self();
    start_thread(outlive);
    syscall(SYS_exit, 0);
}

static void main_thread_ends(void)
{
    REQUIRE(in_child(leave_early) == 5 << 8);
}

/* The parent of a vfork cannot return until the child has ended. */
static int first_call(void *unused)
{
    return unused || syscall(SYS_chdir, "/first/call") == 0;
}

static void child_runs_first(void)
{
    static _Alignas(16) char stack[65536];
    pid_t child = clone(first_call, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);

    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
}

static void hops(void)
{
    cpu_set_t allowed, one;

    REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
    for (int hop = 0, cpu = 0; hop < 300; hop++) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0 && close(1000 + hop) < 0);
    }
    REQUIRE(sched_setaffinity(0, sizeof(allowed), &allowed) == 0);
}

static void rename_self(void)
{
    REQUIRE(prctl(PR_SET_NAME, "new\nname") == 0 && close(-7) < 0);
}

static void renames(void)
{
    REQUIRE(in_child(rename_self) == 0);
}

static void uses_ptrace(void)
{
    pid_t child = fork();
    int status, stops = 0;

    if (child == 0) {
        REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0 && access("/under/ptrace", F_OK) < 0);
        _exit(3);
    }
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); stops++)
        REQUIRE(ptrace(PTRACE_SYSCALL, child, 0, 0) == 0);
    REQUIRE(status == 3 << 8 && stops > 3);
}

static void wall_clock(void)
{
    struct timespec before, after;

    clock_gettime(CLOCK_REALTIME, &before);
    REQUIRE(close(-9) < 0);
    clock_gettime(CLOCK_REALTIME, &after);
    printf("%ld%09ld %ld%09ld\n", before.tv_sec, before.tv_nsec, after.tv_sec, after.tv_nsec);
    fflush(stdout);
}

int main(int argc, char *argv[])
{
    static const struct test_case cases[] = {
        CASE(thread_execs), CASE(main_thread_ends), CASE(child_runs_first), CASE(hops),
        CASE(renames),      CASE(uses_ptrace),      CASE(wall_clock),
    };

    return argc > 1 && strcmp(argv[1], "-") == 0 ? 7 : RUN_CASES(cases, argv);
}
