/* The processes of -c and -p. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct d_target {
    struct d_target *next;
    pid_t pid;
    int descriptor;      /* a pidfd, readable once the process has ended */
    const char *command; /* NULL if it is not our child */
    bool is_held;        /* stopped under ptrace, at first just after its exec; the kernel kills it if we die */
    bool has_ended;
};

/*
 * Each appends a target to a list. The command, which must outlive it, is split at spaces, as a shell would with its
 * quotes and backslashes. One that `is_apart` has a session of its own, out of reach of the terminal's signals.
 */
int d_target_start(struct d_target **list, const char *command, bool is_apart, struct error *error);
int d_target_grab(struct d_target **list, pid_t pid, struct error *error);

/* Lets the held ones run. */
void d_targets_release(struct d_target *list);

/* Frees the list and kills the children: all of them, or if it `spares`, only those that were never released. */
void d_targets_free(struct d_target *list, bool spares);
