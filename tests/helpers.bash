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

# eventually COMMAND...: waits until the command succeeds, for about a minute at most, or two in a guest.
eventually() {
    local deadline=$((SECONDS + 60))
    [[ ! ${GUEST:-} ]] || deadline=$((deadline + 60))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "never came true: $*" >&2
            return 1
        fi
        if [[ ${GUEST:-} ]]; then sleep 0.3; else sleep 0.05; fi
    done
}

# expect_kernel_warnings on|off: between the two, a warning or an oops on a guest's console does not fail the run.
expect_kernel_warnings() {
    echo "<4>kernel warnings expected: $1" >/dev/kmsg
}

# mount_scratch_disk FOLDER: mounts a guest's 128 MB virtio disk, which holds an ext4 file system.
mount_scratch_disk() {
    mkdir -p "$1"
    mount -t ext4 "${SCRATCH_DISK:?only a guest has a scratch disk}" "$1"
}

# unmount FOLDER, for a teardown: the test's own, if it is mounted. A killed command's children may hold it a little
# longer, and a mount that stays fails the whole run when bats removes its folders.
unmount() {
    cd "$BATS_TEST_TMPDIR" || return
    ! mountpoint -q "$1" || eventually umount "$1"
}

# as_nobody COMMAND...: runs the command without privilege.
as_nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}
