#!/usr/bin/env bats
# What ktrace refuses, before it traces anything.

load ../helpers

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp "$ROOT/tests/samples/v1-x86_64.ktrace" ktrace.out
}

teardown() {
    cmp "$ROOT/tests/samples/v1-x86_64.ktrace" ktrace.out
}

@test "a command that is missing gives 127, and one that cannot be run 126" {
    run -127 ktrace no-such-command
    [[ $output == 'ktrace: no-such-command: command not found' ]]
    : >plain
    run -126 ktrace ./plain
    [[ $output == 'ktrace: cannot run ./plain: Permission denied' ]]
    run -126 ktrace /
}

@test "a bad flag, point or value is named, with the usage and status 2" {
    while IFS='|' read -r flags named; do
        # shellcheck disable=SC2086
        run -2 ktrace $flags
        [[ ${lines[0]} == *"$named"* && ${lines[1]} == 'usage: '* ]] || { echo "$flags: $output" && false; }
    done <<'END'
-z true|-z
--bogus true|--bogus
-t cq true|'q'
-t|-t needs a value
--io-bytes 4x true|'4x'
--buffer-size 0 true|--buffer-size
--duration soon true|'soon'
--backend ebpf true|'ebpf'
--max-size 1k true|64k
--calls opneat true|openat
-p twelve|'twelve'
-p 1 true|not both
--wait true|--wait
-c true|'true'
|give a command
END
}

@test "strace's -f leaves the program alone and points to -i" {
    cp "$(type -P true)" server
    for rest in true '' '--port 80' no-such-argument; do
        # shellcheck disable=SC2086
        run ! ktrace -f ./server $rest
        [[ $output == *server*-i* ]]
        cmp server "$(type -P true)"
    done
    run -2 ktrace -f -o out true
    [[ $output == *'use -i'* && ! -e ./-o ]]
}

@test "a trace is not written through a link, over a folder, or after something else" {
    ln -s ktrace.out link
    run -1 ktrace -f link true
    [[ $output == *'link is a symbolic link'* ]]
    run -1 ktrace -f . true
    [[ $output == *'not a regular file'* ]]
    run -1 bash -c 'ktrace -f log echo precious >log'
    [[ $output == *'log is also where the output goes'* ]]
    echo notes >notes
    run -1 ktrace -a -o notes true
    [[ $output == *'notes is not a trace'* && $(<notes) == notes ]]
    run -1 ktrace -a -f /dev/null true
    [[ $output == *'not a regular file'* ]]
}
