#!/usr/bin/env -S dtrace -s
/*
 * A histogram for each disk of the time that its I/O takes, in microseconds.
 * usage: iolatency.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs

inline int chosen = $target == 0 || progenyof($target);

io:::start
/chosen/
{
    start[arg0] = timestamp;
}

io:::done
/start[arg0]/
{
    @microseconds[args[1]->dev_statname] = quantize((timestamp - start[arg0]) / 1000);
    start[arg0] = 0;
}
