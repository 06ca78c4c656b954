#!/usr/bin/env -S dtrace -s
/*
 * A line for each program that starts, and for each exec that fails.
 * usage: execsnoop.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs

inline int chosen = $target == 0 || progenyof($target);

BEGIN
{
    printf("%7s %7s %5s %s\n", "PID", "PPID", "ERRNO", "COMMAND");
}

/* The path is read after a failure, when the kernel has brought its page in. */
proc:::exec
/chosen/
{
    self->path = arg0;
}

proc:::exec-success
/chosen/
{
    printf("%7d %7d %5d %S\n", pid, ppid, 0, curpsinfo->pr_psargs);
    self->path = 0;
}

proc:::exec-failure
/chosen/
{
    printf("%7d %7d %5d %S\n", pid, ppid, args[0], self->path ? copyinstr(self->path) : "");
    self->path = 0;
}
