#!/usr/bin/env -S dtrace -s
/*
 * The number of each system call, and the time from its entry to its return.
 * usage: syscalltimes.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs

inline int chosen = $target == 0 || progenyof($target);

syscall:::entry
/chosen && pid != $pid/
{
    self->start = timestamp;
}

syscall:::return
/self->start/
{
    this->time = timestamp - self->start;
    self->start = 0;
    @total[probefunc] = sum(this->time);
    @longest[probefunc] = max(this->time);
    @calls[probefunc] = count();
}

END
{
    normalize(@total, 1000);
    normalize(@longest, 1000);
    printf("%-24s %14s %14s %10s\n", "CALL", "TOTAL-US", "LONGEST-US", "COUNT");
    printa("%-24s %@14d %@14d %@10d\n", @total, @longest, @calls);
}
