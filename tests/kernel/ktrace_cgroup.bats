#!/usr/bin/env bats
# Tracing a cgroup. Each test makes its own, which only its own processes enter.
# shellcheck disable=SC2016

load ../helpers
load ../ktrace

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    TOP=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/self/mounts)
    NAME=ktrace-test-$$-$BATS_TEST_NUMBER.slice
    GROUP=${TOP:?no cgroup v2 file system is mounted}/$NAME
    mkdir "$GROUP"
}

teardown() {
    ktrace -c 2>/dev/null || true
    echo 1 >"$GROUP/cgroup.kill"
    eventually grep -q 'populated 0' "$GROUP/cgroup.events"
    find "$GROUP" -depth -type d -delete
}

# inside FOLDER COMMAND...
inside() {
    bash -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$@"
}

@test "a container is traced with its later processes, and the trace has its cgroup and inner pids" {
    container=$GROUP/docker-$(printf 'ab%.0s' {1..32}).scope
    mkdir -p "$container/init"
    serve inside "$container/init" unshare -pf
    mapfile -t members <"$container/init/cgroup.procs"
    for pid in "${members[@]}"; do eventually is_in_state "$pid" S; done
    ktrace --cgroup-of "${members[0]}"
    [[ $(listed targets) == "$container" ]]
    ask look /resident
    inside "$container" "$WORKLOAD" look /visitor
    inside "$GROUP" "$WORKLOAD" look /neighbour
    for pid in "${members[@]}"; do echo "$pid" >"$GROUP/cgroup.procs"; done
    ask look /moved/out
    collector=$(listed collector)
    rmdir "$container/init" "$container"
    eventually is_gone "$collector"

    dump
    has dump 'CALL  read\(0,.*in progress' 'NAMI  "/resident"' 'NAMI  "/visitor"'
    lacks dump 'NAMI  "/neighbour|/moved/out'
    has dump "cgroup .*/${container##*/}/init\""
    kdump --format json | jq -se 'any(.comm == "workload" and .inner_pid == 1 and .pid > 1)'
}

@test "--wait catches a service that fails at start, each time that it is started" {
    ktrace -t np --wait --cgroup "/$NAME/inner.slice/flaky.service"
    for attempt in 1 2; do
        mkdir -p "$GROUP/inner.slice/flaky.service" "$GROUP/inner.slice/other.service"
        run -1 inside "$GROUP/inner.slice/flaky.service" cat "/missing/$attempt"
        run -1 inside "$GROUP/inner.slice/other.service" cat /other
        rmdir "$GROUP/inner.slice/"*.service "$GROUP/inner.slice"
    done
    ktrace -c
    dump
    has dump 'NAMI  ".*/cat"' 'NAMI  "/missing/1"' 'exit status 1' 'NAMI  ".*/cat"' 'NAMI  "/missing/2"' 'exit status 1'
    lacks dump '"/other"'
}

@test "--unit finds a service's cgroup by name" {
    unit=ktrace-test-$$
    run -1 ktrace --unit "$unit"
    [[ $output == *"unit $unit.service has no cgroup"* ]]
    mkdir "$GROUP/$unit.service"
    ktrace -t n --unit "$unit"
    inside "$GROUP/$unit.service" "$WORKLOAD" look /served
    ktrace -c --unit "$unit"
    dump
    has dump 'NAMI  "/served"'
}
