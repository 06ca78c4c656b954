#!/bin/bash
# dtrace beside bpftrace: starting, the cost that each adds to a system call, a flood of output, and size.
# shellcheck disable=SC2016

# shellcheck source=bench/lib/bench.bash
source "${0%/*}/lib/bench.bash"

CALLS=1000000
LOOP="$(command -v dd) if=/dev/zero of=/dev/null bs=1 count=$((CALLS / 2))"

# bpftrace needs tracefs, which is mounted for it alone.
bpftrace() {
    unshare --mount sh -c 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$@"' - bpftrace "$@"
}

# loop_time COMMAND...: the nanoseconds for each call, by dd's own clock, which leaves out the tracer's start and end.
loop_time() {
    "$@" 2>&1 >/dev/null | awk -v calls="$CALLS" '/ copied, / { print $(NF - 3) * 1e9 / calls; found = 1 } END { exit !found }'
}

# added WORK D-PROGRAM BPFTRACE-PROGRAM
added() {
    local base ours theirs
    printf '%s\n' "$2" >ours.d
    printf '%s\n' "$3" >theirs.bt
    read -r base ours theirs < <(paired 'loop_time $LOOP' 'loop_time dtrace -qs ours.d -c "$LOOP"' 'loop_time bpftrace theirs.bt -c "$LOOP"')
    row "$1: added to a call" "$(calculate "$base * ($ours - 1)")" ' ns'
    row "$1: of what bpftrace adds" "$(calculate "100 * ($ours - 1) / ($theirs - 1)")" % at-most "${4:-80}"
}

table 'dtrace beside bpftrace'
read -r ours ratio < <(paired 'seconds dtrace -qn "BEGIN { exit(0); }"' 'seconds command bpftrace -e "BEGIN { exit(); }"')
row 'An empty BEGIN' "$(calculate "$ours * 1000")" ' ms'
row 'An empty BEGIN: faster than bpftrace by' "$ratio" x at-least 10
row "An empty BEGIN: memory, of bpftrace's" \
    "$(calculate "100 * $(peak_memory dtrace -qn 'BEGIN { exit(0); }') / $(peak_memory bpftrace -e 'BEGIN { exit(); }')")" % at-most 25
read -r ours ratio < <(paired 'seconds dtrace -qn "sdt:::sched_switch { @ = count(); } BEGIN { exit(0); }"' \
    'seconds bpftrace -e "tracepoint:sched:sched_switch { @ = count(); } BEGIN { exit(); }"')
row 'One tracepoint: starts and ends faster than bpftrace by' "$ratio" x at-least 5

added 'Counting calls by name' 'syscall:::entry /pid == $target/ { @[probefunc] = count(); }' \
    'tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @[args->id] = count(); }'
added 'A latency histogram' \
    'syscall:::entry /pid == $target/ { self->t = timestamp; }
     syscall:::return /self->t/ { @ = quantize(timestamp - self->t); self->t = 0; }' \
    'tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @t[tid] = nsecs; }
     tracepoint:raw_syscalls:sys_exit /@t[tid]/ { @ = hist(nsecs - @t[tid]); delete(@t[tid]); }'
added 'A tracepoint' 'sdt:::sys_enter /pid == $target/ { @ = count(); }' \
    'tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @ = count(); }' 100

dtrace -q -o flood -c "$LOOP status=none" -n 'syscall::read:entry, syscall::write:entry /pid == $target && arg2 == 1/ {
    printf("%s %d %s(%d, %p, %d)\n", execname, pid, probefunc, arg0, arg1, arg2); }'
row 'printf on a million calls, to a file: lost' "$((CALLS - $(grep -c . flood)))" '' at-most 0
strip -o stripped "$BUILD/dtrace"
row 'The stripped binary' "$(calculate "$(stat -c %s stripped) / 1048576")" ' MB' at-most 2
