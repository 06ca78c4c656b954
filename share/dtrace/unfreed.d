#!/usr/bin/env -S dtrace -s
/*
 * The bytes that a process took from malloc and its kin while it was traced and did not free, by stack: the
 * hundred largest.
 * usage: unfreed.d -p PID | -c COMMAND [-x oformat=flamegraph]
 */
#pragma D option quiet
#pragma D option ustackframes=16
#pragma D option dynvarsize=64m

/* A variable has the type of its first assignment, and so does its key. This clause never runs. */
BEGIN
/0/
{
    block_size[arg0] = arg0;
    block_stack[arg0] = ustack();
    self->depth = 0;
    this->taken = this->freed = arg0;
}

/* One of these may call another, and only the outermost call counts. */
pid$target:libc:malloc:entry, pid$target:libc:calloc:entry, pid$target:libc:realloc:entry,
pid$target:libc:aligned_alloc:entry
/self->depth++ == 0/
{
    self->size = probefunc == "malloc" ? arg0 : probefunc == "calloc" ? arg0 * arg1 : arg1;
    self->stack = ustack();
    self->old = probefunc == "realloc" ? arg0 : 0;
}

pid$target:libc:free:entry
{
    this->freed = self->depth ? 0 : arg0;
    this->taken = 0;
}

/* After a tail call (arg2), the function that is jumped to does the work. A realloc that fails frees nothing. */
pid$target:libc:malloc:return, pid$target:libc:calloc:return, pid$target:libc:realloc:return,
pid$target:libc:aligned_alloc:return
{
    this->ends = self->depth && --self->depth == 0 && !arg2;
    this->taken = this->ends ? arg1 : 0;
    this->freed = this->ends && (arg1 || !self->size) ? self->old : 0;
}

pid$target:libc:free:entry, pid$target:libc:realloc:return
/this->freed && block_size[this->freed]/
{
    @bytes[block_stack[this->freed]] = sum(-block_size[this->freed]);
    block_size[this->freed] = 0;
    block_stack[this->freed] = 0;
}

pid$target:libc:malloc:return, pid$target:libc:calloc:return, pid$target:libc:realloc:return,
pid$target:libc:aligned_alloc:return
/this->taken && self->size/
{
    block_size[this->taken] = self->size;
    block_stack[this->taken] = self->stack;
    @bytes[self->stack] = sum(self->size);
}

END
{
    trunc(@bytes, 100);
}
