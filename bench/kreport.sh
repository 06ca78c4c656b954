#!/bin/bash
# How fast kreport reads, in how much memory, and what its page costs. RECORDS=10000000 makes a short run.

# shellcheck source=bench/lib/bench.bash
source "${0%/*}/lib/bench.bash"

RECORDS=${RECORDS:-100000000}
export LKST_RUNTIME_DIR=$SCRATCH/run

cleanup() {
    [[ ! -d $LKST_RUNTIME_DIR/bpf ]] || lkst stop
}

millions() {
    kreport --json "$@" | jq '.trace[0].records / 1e6'
}

rate() {
    calculate "$(millions "$@") / $(median_of seconds kreport "$@")"
}

# hungriest FILE REPORT...: the most memory that any one of the reports takes.
hungriest() {
    local report
    for report in "${@:2}"; do peak_memory kreport "$1" "$report"; done | sort -g | tail -1
}

# The seconds from the start of loading until the page is drawn, by its own clock.
opening() {
    HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
        --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$PWD/profile" --dump-dom "file://$PWD/$1" 2>/dev/null |
        sed -n 's/.*<body data-ready-after="\([0-9]*\)".*/\1e-3/p'
}

# A block of dd makes six records, and a round trip of the chatter at least two.
ktrace -f large dd if=/dev/zero of=/dev/null bs=1 count=$((RECORDS / 6)) status=none
ktrace -f small dd if=/dev/zero of=/dev/null bs=1 count=1666667 status=none
ktrace -f find find /usr/share /usr/include /usr/lib -type f -size +1k >/dev/null
lkst start --dir saved --size 256m >/dev/null
"$PROGRAMS/planted" chatter 2500000
lkst snapshot -o kernel >/dev/null
lkst stop
kreport --html small.html small
kreport --html kernel.html kernel

table kreport
row 'summary of the dd loop, million records a second' "$(rate small)" '' at-least 5
row 'summary of find, million records a second' "$(rate find)" '' at-least 5
row "summary of $(millions kernel | xargs printf %.1f) million scheduler events, million a second" "$(rate kernel)" '' at-least 5
row "Memory on $(millions large | xargs printf %.0f) million records, the hungriest report" \
    "$(hungriest large summary errors files io syscalls slow tree net audit locks ipc)" ' MB' at-most 256
row 'Memory of diff on two such traces' "$(peak_memory kreport large diff large)" ' MB' at-most 256
row 'Memory on the scheduler events, the hungriest report' \
    "$(hungriest kernel summary sched irq block locks timers memory wait)" ' MB' at-most 256
for trace in small kernel; do
    row "The page of $(millions $trace | xargs printf %.1f) million records" "$(calculate "$(stat -c %s $trace.html) / 1e6")" ' MB' at-most 10
    row 'Opening it in Chromium' "$(median_of opening $trace.html)" ' s' at-most 2
done
