/*
 * The daemon does what the kernel cannot when a trigger fires, and looks for stuck operations. It is locked in memory
 * and never touches a disk: children do the work, so one that hangs holds up nothing else.
 */
#pragma once

#include <signal.h>

#include "flight/flight.h"

/* The signals that the caller must block before the recorder starts. SIGHUP is ignored. */
void daemon_signals(sigset_t *set);

/*
 * Serves until the recorder is stopped, or a signal asks for that, which it then does. `say` is given each thing that
 * an administrator should know, also in the children.
 */
int daemon_run(struct flight *flight, void (*say)(const char *text), struct error *error);
