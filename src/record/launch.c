#include "record/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exec.h"
#include "base/io.h"
#include "record/proc.h"
#include "record/witness.h"

#define LOOK_MS 50
#define INTERRUPT_GRACE (500 * MILLISECOND)

/* What the child sends if it cannot become the command. */
struct failure {
    int number;
    bool changing_user;
};

static _Noreturn void become_command(const struct launch *launch, int socket, pid_t tracer)
{
    struct failure failure = {0};
    char go = 0;

    if (tracer)
        prctl(PR_SET_PTRACER, tracer);
    if (launch->output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    for (char *const *change = launch->environment; change && *change; change++)
        strchr(*change, '=') ? putenv(*change) : unsetenv(*change);
    if (io_write_all(socket, &go, 1) < 0 || io_read_all(socket, &go, 1) != 1)
        _exit(EXEC_CANNOT_RUN);
    failure.changing_user = launch->user && identity_become(launch->user) < 0;
    /* The path has a slash or is in this folder, so all that execvp adds is running a script without #! in a shell. */
    if (!failure.changing_user)
        (strchr(launch->path, '/') ? execvp : execv)(launch->path, launch->argv);
    failure.number = errno;
    send(socket, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(exec_status(failure.number));
}

int launch_hold(struct launch *launch, pid_t tracer, struct error *error)
{
    int ends[2];
    char ready;

    launch->pidfd = launch->socket = launch->signals = launch->witness_socket = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(error, "cannot start %s", launch->argv[0]);
    launch->pid = fork();
    if (launch->pid == 0) {
        close(ends[0]);
        become_command(launch, ends[1], tracer);
    }
    io_close(&ends[1]);
    launch->socket = ends[0];
    signal(SIGCHLD, SIG_DFL);
    if (launch->pid > 0 && (launch->pidfd = proc_open_pidfd(launch->pid)) >= 0 &&
        io_read_all(launch->socket, &ready, 1) == 1)
        return 0;
    error_system(error, "cannot start %s", launch->argv[0]);
    launch_cancel(launch);
    return -1;
}

void launch_cancel(struct launch *launch)
{
    io_close(&launch->socket);
    io_close(&launch->pidfd);
    if (launch->pid > 0)
        waitpid(launch->pid, NULL, 0);
}

int launch_release(struct launch *launch, struct error *error)
{
    struct failure failure;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    launch->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    launch->witness = witness_start(launch->pidfd, &launch->witness_socket);
    send(launch->socket, "", 1, MSG_NOSIGNAL);
    bool failed = io_read_all(launch->socket, &failure, sizeof(failure)) == sizeof(failure);
    io_close(&launch->socket);
    if (!failed)
        return 0;
    errno = failure.number;
    error_system(error, failure.changing_user ? "cannot change user to run %s" : "cannot run %s", launch->argv[0]);
    error->number = failure.changing_user ? EPERM : failure.number;
    return -1;
}

static void take_default_action(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

void launch_close_others(struct launch *launch, int first, int second, int third)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    io_close_others((int[]){launch->signals, launch->witness_socket, launch->pidfd, first, second, third}, 6);
    io_fill_standard();
}

/* Returns how long to wait for the next event. The grace lets the trace show a command that SIGINT ends. */
static int heed_interrupt(struct launch *launch, struct control *collector)
{
    struct control_request stop = {.operation = CONTROL_APPLY, .order.remove = POINTS_ALL};
    struct error ignored;

    if (!launch->detach_on_interrupt || !launch->interrupted_at || collector->ended)
        return launch->signals < 0 ? LOOK_MS : -1;
    if (io_clock(CLOCK_MONOTONIC) - launch->interrupted_at > INTERRUPT_GRACE) {
        control_ask(collector, stop, -1, &ignored);
        collector->notice("detached: the command carries on, untraced");
        launch->detach_on_interrupt = false;
    }
    return LOOK_MS;
}

static void pass_on_signal(struct launch *launch)
{
    struct signalfd_siginfo info;

    if (read(launch->signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
        return;
    bool to_group = witness_saw(launch->witness_socket, (int)info.ssi_signo);
    pid_t sender = info.ssi_code <= 0 ? (pid_t)info.ssi_pid : 0;

    if (info.ssi_signo == SIGINT)
        launch->interrupted_at = io_clock(CLOCK_MONOTONIC);
    /* Our own SIGPIPE is not the command's, and what it sends to its parent is not meant for itself. */
    if (sender && (sender == getpid() || sender == launch->witness || sender == launch->pid))
        return;
    if (!to_group || getpgid(launch->pid) != getpgrp())
        kill(launch->pid, (int)info.ssi_signo);
}

int launch_wait(struct launch *launch, struct control *collector)
{
    struct error error;
    int status = 0;

    for (pid_t changed; (changed = waitpid(launch->pid, &status, WNOHANG | WUNTRACED)) == 0 || WIFSTOPPED(status);) {
        int patience = heed_interrupt(launch, collector);
        struct pollfd watched[] = {{launch->signals, POLLIN}, {collector->ended ? -1 : collector->fd, POLLIN}};

        if (changed < 0)
            break;
        if (changed > 0) {
            witness_wake_me(launch->witness_socket);
            take_default_action(WSTOPSIG(status));
        } else if (poll(watched, COUNT_OF(watched), patience) > 0) {
            if (watched[0].revents)
                pass_on_signal(launch);
            if (watched[1].revents && control_hear(collector, &error) < 0)
                collector->notice(error.text);
        }
    }
    witness_stop(launch->witness, &launch->witness_socket);
    io_close(&launch->pidfd);
    return status;
}

void launch_restore_signals(struct launch *launch, const sigset_t *kept)
{
    struct signalfd_siginfo info;
    sigset_t none;

    /* What is pending was meant for the command. */
    while (read(launch->signals, &info, sizeof(info)) > 0)
        continue;
    io_close(&launch->signals);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, kept ? kept : &none, NULL);
}

void launch_imitate(int status)
{
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* the command's core is the one that matters */
        take_default_action(WTERMSIG(status));
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
