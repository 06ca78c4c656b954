# Shared by every bats file: `load ../helpers`.
# shellcheck disable=SC2034

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=$(cd "$ROOT" && cd "${BUILD:-build}" && pwd)
PROGRAMS=$BUILD/tests/programs
PATH=$BUILD:$PATH

# Each test runs in an empty folder of its own.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# scaled HOST GUEST: a count, smaller under emulation. GUEST names the guest that the tests run in.
scaled() {
    if [[ ${GUEST:-} ]]; then echo "$2"; else echo "$1"; fi
}

# eventually COMMAND...: waits until the command succeeds, for about a minute at most.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "never came true: $*" >&2
            return 1
        fi
        sleep 0.05
    done
}
