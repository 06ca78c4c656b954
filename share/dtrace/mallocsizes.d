#!/usr/bin/env -S dtrace -s
/*
 * Histograms of the sizes that a process asks of malloc, calloc and realloc, in bytes.
 * usage: mallocsizes.d -p PID | -c COMMAND
 */
#pragma D option quiet

self int depth;

/* calloc and realloc may call malloc, and only the outermost call counts. */
pid$target::malloc:entry
/!self->depth/
{
    @bytes["malloc"] = quantize(arg0);
}

pid$target::calloc:entry, pid$target::realloc:entry
/self->depth++ == 0/
{
    @bytes[probefunc] = quantize(probefunc == "calloc" ? arg0 * arg1 : arg1);
}

pid$target::calloc:return, pid$target::realloc:return
/self->depth/
{
    self->depth--;
}
