# SIGKILL to lkst start and lkst stop just before each system call that changes what others see. stress.bats kills at
# random moments, and would seldom meet these.
load ../helpers
load ../lkst

teardown() {
    [[ ! ${bystander:-} ]] || kill "$bystander"
    ! mountpoint -q run/bpf || lkst stop
}

# killed_at CALL NUMBER COMMAND...: kills the command at that call of one of its threads.
killed_at() {
    run -137 strace -f -o /dev/null -e "trace=$1" -e "inject=$1:signal=KILL:when=$2" "${@:3}"
}

begin() {
    start_recorder --mask ./mask --size "$(getconf _NPROCESSORS_ONLN)m"
    objects=("link $(pinned_id link link-task_rename-0)" "map $(pinned_id map pages)" "map $(pinned_id map control)")
    # It has a copy of the mount, which no unmounting elsewhere reaches.
    unshare --mount --propagation private sleep 600 3>&- &
    bystander=$!
    eventually grep -qx sleep "/proc/$bystander/comm"
}

pinned_id() {
    bpftool --json "$1" show pinned "run/bpf/$2" | jq .id
}

is_whole() {
    status_has 'recording' 'daemon +[0-9]'
    bash -c "printf $1 >/proc/self/comm"
    lkst snapshot -o - | kdump -f - | grep "rename.*$1"
}

is_gone() {
    local object
    run -1 lkst status
    [[ $output == "lkst: not running"* ]]
    run -1 grep "$PWD" /proc/mounts "/proc/${bystander:-self}/mounts"
    for object in "${objects[@]}"; do eventually bash -c "! bpftool ${object% *} show id ${object#* }"; done
    [[ ! ${bystander:-} ]] || kill "$bystander"
    bystander=
}

@test "a killed lkst stop leaves a whole recorder up to one step, and nothing after it" {
    echo rename >mask
    begin
    for call in unshare mount umount2; do
        killed_at "$call" 1 lkst stop
        is_whole "$call"
    done

    # The thread that takes the step ends just after it. The daemon and the log have not been told, and find out.
    lkst log -o logs 3>&- &
    log=$!
    eventually compgen -G 'logs/*'
    killed_at exit 1 lkst stop
    wait "$log"
    is_gone

    # Nor does a daemon that has yet to find out keep the next recorder from starting.
    begin
    killed_at exit 1 lkst stop
    kill "$bystander"
    old=("${objects[@]}")
    begin
    is_whole again
    objects+=("${old[@]}")
    killed_at kill 2 lkst stop
    is_gone
}

@test "a killed lkst start leaves nothing in the way of the next" {
    echo rename >mask
    for call in fsmount move_mount; do
        killed_at "$call" 1 lkst start --foreground --dir saved --mask ./mask --size "$(getconf _NPROCESSORS_ONLN)m"
        is_gone
    done
    begin
    is_whole started
}
