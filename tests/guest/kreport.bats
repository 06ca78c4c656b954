# Reports on causes that need the whole machine: a slow disk, a CPU hog, a cgroup's quota, and every class of event.
# shellcheck disable=SC2016

load ../helpers
load ../kreport

teardown() {
    [[ -d /sys/fs/cgroup/kreport ]] || return 0
    stop_recording
    unmount disk && eventually rmdir /sys/fs/cgroup/kreport
}

@test "a slow fsync, a hog and a quota each come first, from ktrace and lkst together" {
    group=/sys/fs/cgroup/kreport
    mount_scratch_disk disk
    echo '+io +cpu' >/sys/fs/cgroup/cgroup.subtree_control
    mkdir $group
    echo "$(mountpoint -d disk) wbps=500000" >$group/io.max
    record_kernel sched proc irq block timer ipc syscall
    ktrace -f save.out sh -c 'cd disk; echo $$ >$0/cgroup.procs; exec "$1" save' $group "$PROGRAMS/planted"
    "$PROGRAMS/planted" messages
    "$PROGRAMS/planted" hog
    echo '5000 100000' >$group/cpu.max
    sh -c 'echo $$ >$0/cgroup.procs; printf limited >/proc/self/comm; i=0; while [ $i -lt 1000 ]; do i=$((i + 1)); done' $group
    lkst snapshot -o kernel.out

    says '.calls_top[0] | .call == "fsync" and .duration > 1e9 and (.detail | contains("/disk/journal"))' save.out slow
    pid=$(jq '.calls_top[0].pid' answer.json)
    kreport --json save.out kernel.out syscalls wait --pid "$pid" --comm planted | jq -s add >answer.json
    holds '[.calls[] | select(.call | test("^(clone|write|fsync)")) | .count] | add == 50 + 17 + 1'
    holds '.waits[0].cause | test("^fsync /.*/journal: I/O.*, woken by ")'
    kreport --json kernel.out sched block irq timers ipc | jq -s add >answer.json
    holds 'any(.requests[]; (.request | test("^vd. write$")) and .bytes >= 1048576)
        and (.handlers | length) > 2 and (.lateness | length) > 0
        and any(.operations[]; (.operation | startswith("msgsnd")) and .count == 7 and .bytes == 700)
        and any(.throttled[]; .task | startswith("limited "))'
    read -r pid start < <(kreport --json kernel.out tree --comm hog | jq -r '.processes[0] | "\(.parent) \(.start)"')
    says '.rivals[0].task | startswith("hog ")' kernel.out sched --comm planted --pid "$pid" --since "$start"
}
