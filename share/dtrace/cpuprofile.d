#!/usr/bin/env -S dtrace -s
/*
 * Samples what each CPU runs, 997 times a second, and counts the stacks.
 * usage: cpuprofile.d [-p PID | -c COMMAND] [-x oformat=flamegraph]
 */
#pragma D option quiet
#pragma D option defaultargs
#pragma D option stackframes=64

inline int chosen = $target == 0 || progenyof($target);

profile-997
/curthread->pid && chosen/
{
    @samples[execname, ustack(), stack()] = count();
}
