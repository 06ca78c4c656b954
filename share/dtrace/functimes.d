#!/usr/bin/env -S dtrace -s
/*
 * The calls of each function of a process, and the time inside it and its callees.
 * usage: functimes.d -p PID | -c COMMAND MODULE FUNCTION
 *
 * MODULE and FUNCTION are patterns, as in: functimes.d -c ./server a.out 'parse_*'
 */
#pragma D option quiet
#pragma D option aggnonzero

/*
 * A call is known by the stack pointer, which stays right through recursion, exceptions and longjmp, and when a
 * goroutine changes thread. It is lost when Go moves the stack.
 */
pid$target:$1:$2:entry
{
    @calls[probefunc] = count();
    @untimed[probefunc] = sum(1);
    start[uregs[R_SP], probefunc] = timestamp;
}

pid$target:$1:$2:return
/this->start = start[uregs[R_SP], probefunc]/
{
    start[uregs[R_SP], probefunc] = 0;
    @total[probefunc] = sum(timestamp - this->start);
    @longest[probefunc] = max(timestamp - this->start);
    @untimed[probefunc] = sum(-1);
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
    printa("note: %@d calls of %s are not timed: they did not return, or their stack moved\n", @untimed);
}
