#!/usr/bin/env -S dtrace -s
/*
 * Histograms of the sizes that a process asks of malloc, calloc and realloc, in bytes.
 * usage: mallocsizes.d -p PID | -c COMMAND
 */
#pragma D option quiet

pid$target::malloc:entry
{
    @bytes["malloc"] = quantize(arg0);
}

pid$target::calloc:entry
{
    @bytes["calloc"] = quantize(arg0 * arg1);
}

pid$target::realloc:entry
{
    @bytes["realloc"] = quantize(arg1);
}
