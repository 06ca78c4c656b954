#!/usr/bin/env -S dtrace -s
/*
 * The calls of each function of a process, and the time inside it and its callees.
 * usage: functimes.d -p PID | -c COMMAND MODULE FUNCTION
 *
 * MODULE and FUNCTION are patterns, as in: functimes.d -c ./server a.out 'parse_*'
 */
#pragma D option quiet

/* A call is known by the stack pointer, which stays right through recursion, exceptions and longjmp. */
pid$target:$1:$2:entry
{
    start[tid, uregs[R_SP], probefunc] = timestamp;
}

pid$target:$1:$2:return
/this->start = start[tid, uregs[R_SP], probefunc]/
{
    start[tid, uregs[R_SP], probefunc] = 0;
    @total[probefunc] = sum(timestamp - this->start);
    @longest[probefunc] = max(timestamp - this->start);
    @calls[probefunc] = count();
    if (arg2)
        @cut[probefunc] = count();
}

END
{
    normalize(@total, 1000);
    normalize(@longest, 1000);
    printf("%-40s %14s %14s %10s\n", "FUNCTION", "TOTAL-US", "LONGEST-US", "COUNT");
    printa("%-40s %@14d %@14d %@10d\n", @total, @longest, @calls);
    printa("note: %@d calls of %s are timed only as far as a tail call that cannot be followed\n", @cut);
}
