#!/usr/bin/env -S dtrace -s
/*
 * A line for each disk I/O as it completes, with the process that issued it. Writes that the page cache delays are
 * issued by a kernel thread.
 * usage: iosnoop.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs

inline int chosen = $target == 0 || progenyof($target);

BEGIN
{
    printf("%7s %-16s %-8s %1s %12s %8s %10s\n", "PID", "COMMAND", "DEVICE", "D", "BLOCK", "BYTES", "TIME-US");
}

io:::start
/chosen/
{
    start[arg0] = timestamp;
    issuer[arg0] = pid;
    command[arg0] = execname;
    block[arg0] = args[0]->b_blkno;
    bytes[arg0] = args[0]->b_bcount;
}

io:::done
/start[arg0]/
{
    printf("%7d %-16S %-8s %1s %12d %8d %10d\n", issuer[arg0], command[arg0], args[1]->dev_statname,
        args[0]->b_flags & B_READ ? "R" : "W", block[arg0], bytes[arg0], (timestamp - start[arg0]) / 1000);
    start[arg0] = 0;
    issuer[arg0] = 0;
    command[arg0] = 0;
    block[arg0] = 0;
    bytes[arg0] = 0;
}
