#!/usr/bin/env bats
# ktrace on the programs that people use.

load ../helpers
load ../ktrace

@test "a parallel build is recorded whole" {
    echo 'int one(void) { return 1; }' >one.c
    echo 'int one(void); int main(void) { return one() + 41; }' >main.c
    printf 'answer: one.o main.o\n\tcc -o $@ $^\n' >Makefile
    run -0 env -u MAKEFLAGS CCACHE_DISABLE=1 ktrace -i make -s -j2
    [[ $output == '' ]]
    run -42 ./answer
    dump
    has dump 'cc1 +NAMI  "one.c"' 'int one\(void\) . return 1' ' ld +NAMI  "answer"' 'make +PROC  exit status 0'
    lacks dump '^ *0 - +LOST'
    (($(grep -cE '^ *[0-9]+ [^ ]+ +PROC  fork' dump) + 1 == $(grep -cE '^ *[0-9]+ [^ ]+ +PROC  exit status 0' dump)))
}

@test "a stripped program's frames give addresses that addr2line knows" {
    strip -o bare "$WORKLOAD"
    ktrace --stacks --calls access,faccessat ./bare look /stacked
    kdump | sed -n 's/.*bare`0x[0-9a-f]* \[\(0x[0-9a-f]*\)\]$/\1/p' | addr2line -if -e "$WORKLOAD" >functions
    has functions '^look$' '^main$'
}

@test "a program under gdb is traced, and its breakpoint works" {
    run -0 ktrace -i -t np gdb -q -nx -batch -ex 'break main' -ex run -ex continue --args "$WORKLOAD" look /debugged
    [[ $output == *'Breakpoint 1, main'*'exited normally'* ]]
    dump
    has dump 'workload NAMI  "/debugged"' 'workload PROC  exit status 0'
}

# As a container engine mounts a single file. The rename fails only after the hooks have begun to record.
# bats test_tags=guests
@test "a trace that cannot take its name says so once, spares the command and leaves nothing" {
    mkdir folder
    touch mounted folder/trace
    with_mount() { unshare -m bash -c 'mount --bind mounted folder/trace && exec "$@"' bash "$@"; }
    refusal="ktrace: cannot create $(pwd -P)/folder/trace: Device or resource busy"

    run -3 with_mount ktrace -f folder/trace sh -c 'echo ran >proof; exit 3'
    [[ $output == "$refusal" && $(<proof) == ran ]]
    serve
    run -1 with_mount ktrace -f folder/trace -p "$SERVER"
    [[ $output == "$refusal" ]]
    ask look /unharmed
    [[ $(ls -A folder) == trace && ! -s mounted && ! -s folder/trace ]]
}
