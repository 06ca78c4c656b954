/*
 * A small process in our process group that does two things for a parent that stands in for its command.
 * It tells a signal that was sent to the whole group, which the command already has, from one sent to the parent alone:
 * nothing in the signal does. And when the parent has stopped because the command did, it wakes the parent if the
 * command is continued by itself.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Call with every signal blocked. If it cannot start, the other functions do nothing. */
pid_t witness_start(int command_pidfd, int *socket);
void witness_stop(pid_t witness, int *socket);

/* Whether the witness was sent this signal too. */
bool witness_saw(int socket, int number);

/* Call before stopping. */
void witness_wake_me(int socket);
