/* Signals, and calls that do not end in the usual way. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "cases.h"

static int ends[2];

static void feed_pipe(int number)
{
    REQUIRE(write(ends[1], &number, 1) == 1);
}

static void handle(int number, int flags)
{
    REQUIRE(sigaction(number, &(struct sigaction){.sa_handler = feed_pipe, .sa_flags = flags}, NULL) == 0);
}

static char state_of(pid_t pid)
{
    char text[512] = "";

    snprintf(text, sizeof(text), "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY);
    REQUIRE(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);
    return strrchr(text, ')')[2];
}

/* Runs `block` in a child, sends it the signal once it sleeps, and returns its wait status. */
static int interrupt(void (*block)(void), int number)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        block();
        _exit(0);
    }
    while (state_of(child) != 'S')
        usleep(2000);
    REQUIRE(kill(child, number) == 0 && waitpid(child, &status, 0) == child);
    return status;
}

static void block_in_read(void)
{
    char byte;

    REQUIRE(pipe(ends) == 0 && read(ends[0], &byte, 1) == 1);
}

static void block_in_sleep(void)
{
    REQUIRE(nanosleep(&(struct timespec){.tv_sec = 600}, NULL) < 0 && errno == EINTR);
}

static void interrupted_read(void)
{
    handle(SIGUSR1, SA_RESTART);
    REQUIRE(interrupt(block_in_read, SIGUSR1) == 0);
}

static void interrupted_sleep(void)
{
    handle(SIGUSR1, 0);
    REQUIRE(interrupt(block_in_sleep, SIGUSR1) == 0);
}

static void terminated(void)
{
    REQUIRE(interrupt(block_in_sleep, SIGTERM) == SIGTERM);
}

static void killed(void)
{
    REQUIRE(interrupt(block_in_sleep, SIGKILL) == SIGKILL);
}

static void ignored(void)
{
    REQUIRE(signal(SIGUSR2, SIG_IGN) != SIG_ERR && kill(getpid(), SIGUSR2) == 0);
}

static void touch_nothing(void)
{
    static volatile size_t address = 0x1238;

    *(volatile char *)address = 1;
}

static void faults(void)
{
    REQUIRE(WTERMSIG(in_child(touch_nothing)) == SIGSEGV);
}

static void filter_chdir(unsigned action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
}

static void be_denied(void)
{
    char path[] = "/denied";

    filter_chdir(SECCOMP_RET_ERRNO | EXDEV);
    REQUIRE(chdir(path) < 0 && errno == EXDEV);
}

static void seccomp_denies(void)
{
    REQUIRE(in_child(be_denied) == 0);
}

static void be_trapped(void)
{
    filter_chdir(SECCOMP_RET_TRAP);
    _exit(chdir((char[]){"/trapped"}));
}

static void seccomp_traps(void)
{
    REQUIRE(WTERMSIG(in_child(be_trapped)) == SIGSYS);
}

int main(int argc, char *argv[])
{
    static const struct test_case cases[] = {
        CASE(interrupted_read), CASE(interrupted_sleep), CASE(terminated),    CASE(killed), CASE(ignored),
        CASE(faults),           CASE(seccomp_denies),    CASE(seccomp_traps),
    };

    (void)argc;
    REQUIRE(pipe(ends) == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    return RUN_CASES(cases, argv);
}
