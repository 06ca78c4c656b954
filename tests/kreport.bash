# For kreport's tests: `load ../kreport`.

# plant CAUSE [ARGUMENT]: records tests/programs/planted.c in CAUSE.out, whatever its own status, unless it broke.
plant() {
    local status=0
    ktrace -i ${POINTS:+-t "$POINTS"} -f "$1.out" "$PROGRAMS/planted" "$@" || status=$?
    ((status < 99))
}

# record_kernel WORD...: starts a flight recorder of this test's own, with a maskset of these words.
record_kernel() {
    export LKST_RUNTIME_DIR=$BATS_TEST_TMPDIR/run
    echo "$@" >mask
    lkst start --dir saved --size 16m --mask ./mask
}

stop_recording() {
    [[ ! -d ${LKST_RUNTIME_DIR:-/nonexistent}/bpf ]] || lkst stop
}

teardown() {
    stop_recording
}

# says JQ-CONDITION KREPORT-ARGUMENT...: the report succeeds, and the condition holds. $here is this folder.
says() {
    kreport --json "${@:2}" >answer.json
    holds "$1"
}

# holds JQ-CONDITION: of the last answer.
holds() {
    jq -e --arg here "$(pwd -P)" "$1" answer.json >/dev/null || {
        jq -c 'map_values(arrays |= .[:6])' answer.json >&2
        printf 'not so: %s\n' "$1" >&2
        return 1
    }
}
