#!/usr/bin/env -S dtrace -s
/*
 * A line for each file that is opened, with the descriptor or the error.
 * usage: opensnoop.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs
#pragma D option strsize=4k
#pragma D option zdefs /* arm64 has no open or creat */

inline int chosen = $target == 0 || progenyof($target);

BEGIN
{
    printf("%7s %-16s %4s %5s %s\n", "PID", "COMMAND", "FD", "ERRNO", "PATH");
}

syscall::open:entry, syscall::creat:entry
/chosen/
{
    self->path = arg0;
}

syscall::openat:entry, syscall::openat2:entry
/chosen/
{
    self->path = arg1;
}

/* The path is read here, once the kernel has paged it in. */
syscall::open:return, syscall::creat:return, syscall::openat:return, syscall::openat2:return
/self->path/
{
    this->path = self->path;
    self->path = 0;
    printf("%7d %-16S %4d %5d %S\n", pid, execname, errno ? -1 : arg0, errno, copyinstr(this->path));
}
