#!/usr/bin/env -S dtrace -s
/*
 * Counts the system calls that fail, by program, call and errno.
 * usage: errinfo.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs

inline int chosen = $target == 0 || progenyof($target);

syscall:::return
/errno && chosen && pid != $pid/
{
    @failures[execname, probefunc, errno] = count();
}

END
{
    printf("%-16s %-24s %5s %10s\n", "COMMAND", "CALL", "ERRNO", "COUNT");
    printa("%-16S %-24s %5d %@10d\n", @failures);
}
