/* Letting a new process's dynamic loader run, so that its libraries can be probed before any of their code does. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * The process must be this thread's ptrace child, stopped at the end of its exec. It is left stopped, with its
 * libraries mapped. With glibc no constructor has run yet; with another loader it is at the program's entry point.
 */
int loader_run(pid_t pid, struct error *error);

/* A value from a process's auxiliary vector, such as AT_ENTRY; or 0. */
u64 loader_auxiliary(pid_t pid, u64 type);
