/*
 * Running a command as if nothing stood between it and the caller. It is forked before anything about this process is
 * changed, and held on a socket, so that it never runs untraced and is never left stopped.
 */
#pragma once

#include <signal.h>

#include "record/control.h"
#include "record/identity.h"

struct launch {
    char *const *argv;
    char *path;
    const struct identity *user; /* NULL to stay as we are */
    char *const *environment;    /* changes: NAME=value sets, NAME removes; NULL-ended, or NULL */
    bool output_to_stderr;
    bool detach_on_interrupt; /* a command that survives SIGINT is traced no further */

    pid_t pid;
    int pidfd;
    int socket;
    int signals;
    pid_t witness;
    int witness_socket;
    u64 interrupted_at;
};

/* Forks the held child. `tracer` is a process that may ptrace it, or 0. */
int launch_hold(struct launch *launch, pid_t tracer, struct error *error);

/* Ends a child that is still held. */
void launch_cancel(struct launch *launch);

/*
 * Lets it go, and waits for its execve. If that fails, error->number says why. From here on signals that are sent to
 * this process alone are passed on to the command.
 */
int launch_release(struct launch *launch, struct error *error);

/* Closes every descriptor but standard error, the launch's own and these, so that a pipe ends when the command closes
 * it. */
void launch_close_others(struct launch *launch, int first, int second, int third);

/* Waits for the command, stopping when it stops and showing the collector's notices. Returns its wait status. */
int launch_wait(struct launch *launch, struct control *collector);

/* After launch_wait: lets every signal but those in `kept`, which may be NULL, act on this process again. */
void launch_restore_signals(struct launch *launch, const sigset_t *kept);

/* Ends this process as the command ended. */
_Noreturn void launch_imitate(int status);
