#!/usr/bin/env bats
# The cases that BPF system call tracers get wrong. The programs run once, and each test reads its part.
# shellcheck disable=SC2016

load ../helpers
load ../ktrace

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    ktrace -i -f cases.out sh -c 'for name; do "$0/${name}_cases" || exit; done' "$PROGRAMS" memory transfer signal life kernel >clock
    split_cases cases.out .
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "paths are whole wherever they lie, and a bad pointer gives no text" {
    has untouched_path '^NAMI  "/cold/path"$' '^RET .* errno 2 '
    has page_end_path '^NAMI  "/at/the/edge"$'
    has tagged_pointers '^NAMI  "/tagged/path"$' '^ +"/tagged"$'
    [[ $(grep '^NAMI' longest_path) == "NAMI  \"$(printf '/ppppppp%.0s' {1..511})/pppppZ\"" ]]
    has two_paths '^NAMI  "/no/old"$' '^NAMI  "/no/new \\"\\n\\033\[2J"$'
    has wild_pointers '^CALL  chdir\(0\)$' '^RET   chdir -1 errno 14 ' '^CALL  chdir\(0x1000\)$' '^RET   chdir -1 errno 14 '
    lacks wild_pointers 'NAMI  "'
}

@test "exec arguments are all shown: untouched, failed, many, and marked when cut" {
    has untouched_exec '^NAMI  "/proc/self/exe"' '^ARGS  "/proc/self/exe", "-", "cold argument"' '^RET   execve 0$'
    kreport -f cases.out tree | grep -F "/proc/self/exe - 'cold argument'"
    has failed_exec '^NAMI  "/no/program"$' '^ARGS  "first", "second"$' '^RET   execve -1 errno 2 '
    lacks all sesame
    [[ $(grep '^ARGS' many_arguments) == "ARGS  \"-\", \"-\", \"\", \"$(printf 'L%.0s' {1..10240})\"$(printf ', "word%d"' {4..402})" ]]
    [[ $(grep '^ARGS' too_many_arguments | tail -c 40) == *cut* ]]
}

@test "utrace sends up to 2,048 bytes, and its carrier is not shown" {
    has user_data '^USER  greeting: 5 bytes' '^USER  most: 2048 bytes' '^USER  cold: 3 bytes'
    lacks user_data 'prctl|USER  more'
    [[ $(kdump -u greeting cases.out) == hello ]]
    "$PROGRAMS/memory_cases" user_data
}

@test "GIO holds exactly the bytes that moved" {
    has vectors '^GIO   fd 10 wrote 10 bytes$' '^ +"left,right"$' '^GIO   fd 11 read 10 bytes$' '^ +"left,right"$'
    has messages '^GIO   fd 10 wrote 10 bytes$' '^ +"left,right"$' '^GIO   fd 11 read 10 bytes$' '^ +"left,right"$'
    has many_messages 'wrote 10 bytes$' '"left,right"' 'wrote 5 bytes$' '"right"' 'read 4 bytes$' '"left"$' 'read 5 bytes$' '"right"'
    has short_and_failed '^GIO   fd 11 read 3 bytes$' '^ +"abc"$' 'read -1 errno 11 ' 'write -1 errno 9 '
    [[ $(grep -c '^GIO' short_and_failed) == 2 ]]
    has truncated_datagrams 'read 3 bytes$' '"012"$' '^RET   recvfrom 10/' 'read 4 bytes$' '"abcd"$' '^RET   recvmsg 10/'
    has discarded_stream '^RET   recvfrom 4$'
    cat vectors messages many_messages short_and_failed truncated_datagrams discarded_stream >transfers
    lacks transfers '#'
    has large '^GIO   fd 10 wrote 100000 bytes \(4096 kept\)$'
}

@test "a signal that interrupts a call gives RESTART and PSIG, and sigreturn keeps its name" {
    local caught='^PSIG  SIGUSR1 caught handler=0x[0-9a-f]+ mask=0x0 code=SI_USER from pid [0-9]+ \(signal_cases\) uid 0$'
    has interrupted_read '^RET   read RESTART$' "$caught" '^CALL  rt_sigreturn$' '^RET   rt_sigreturn ' '^RET   read 1$'
    has interrupted_sleep '^RET   clock_nanosleep RESTART$' "$caught" '^CALL  exit_group\(0\)$' '^PROC  exit status 0$'
    lacks all 'errno 51[2-6]|RET   exit_group|RET   \['
}

@test "fatal, ignored and fault signals are named, with their sender or address" {
    has terminated '^PSIG  SIGTERM SIG_DFL code=SI_USER from pid [0-9]+ \(signal_cases\) uid 0$' '^PROC  killed by SIGTERM$'
    lacks terminated SIGKILL
    has killed '^PSIG  SIGKILL SIG_DFL code=SI_USER from pid [0-9]+ \(signal_cases\)' '^PROC  killed by SIGKILL$'
    has ignored '^PSIG  SIGUSR2 SIG_IGN code=SI_USER'
    has faults '^PSIG  SIGSEGV SIG_DFL code=SEGV_MAPERR .*0x1238' '^PROC  killed by SIGSEGV'
}

@test "a call that seccomp denies is rebuilt, and one that it traps has no result" {
    has seccomp_denies '^CALL  chdir\(0x' '^NAMI  "/denied"$' '^RET   chdir -1 errno 18 '
    has seccomp_traps '^CALL  chdir\(0x' '^PSIG  SIGSYS '
    lacks seccomp_traps '^RET   chdir'
}

@test "threads are followed through exec, the end of the first, and a child that runs first" {
    has thread_execs '^CALL  execve' '^ARGS  "second", "-"' '^RET   execve 0$' '^PROC  exit status 7$'
    has main_thread_ends '^NAMI  "/after/main"$' '^PROC  exit status 5$'
    has child_runs_first '^CALL  clone' '^CALL  chdir' '^NAMI  "/first/call"$' '^RET   clone [1-9]'
    lacks all 'RET   clone3? 0$| LOST '
    has uses_ptrace '^NAMI  "/under/ptrace"$' '^PROC  exit status 3$'
    grep -qF 'new\nname CALL  close(-7)' all
}

@test "a thread that hops between CPUs stays in order" {
    [[ $(sed -n 's/^CALL  close(\(1...\))$/\1/p' hops) == "$(seq 1000 1299)" ]]
    [[ $(cut -c -4 hops | grep -E 'CALL|RET' | uniq -d) == '' ]]
    (($(nproc) < 2 || $(kdump -c -t c cases.out | awk '/CALL  close\(1[0-2]..\)/ { print $3 }' | sort -u | wc -l) > 1))
}

@test "a call's wall-clock time lies between readings before and after it" {
    read -r before after <clock
    time=$(kdump -T -t c cases.out | awk '/CALL  close\(-9\)/ { sub(/\./, "", $3); print $3 }')
    ((before <= time && time <= after))
}

@test "io_uring's work is charged to the submitter, whichever thread does it" {
    has ring '^RING  submit IORING_OP_READ fd 20 .*user_data=0xa1$' '^RING  complete IORING_OP_READ .*user_data=0xa1 result 7$'
    has ring '^RING  submit IORING_OP_WRITE fd 21 ' '^RING  complete IORING_OP_WRITE .*user_data=0xb2 result 7$'
    has ring '^RING  complete IORING_OP_FSYNC .*user_data=0xc3 result -1 errno 9 '
    has polled_ring '^RING  submit IORING_OP_NOP ' '^RING  complete IORING_OP_NOP .*user_data=0xd4 result 0$'
    [[ $(awk '$3 == "RING" { print $1, $2 }' all | uniq) =~ ^[0-9]+\ kernel_cases$ ]]
}

@test "a process ends with its status though an io_uring worker outlives it" {
    ktrace -i -t p -f workers.out bash -c 'for _ in {1..30}; do "$0" ring; done' "$PROGRAMS/kernel_cases"
    [[ $(kdump workers.out | grep -c 'kernel_cases PROC  exit status 0') == 30 ]]
}

@test "the points that are off by default give ENVS, PFLT and CSW, and others are left out" {
    lacks all '^ *[0-9]+ [^ ]+ +(ENVS|PFLT|CSW) '
    SECRET=sesame ktrace -f off.out -t newf "$PROGRAMS/kernel_cases"
    split_cases off.out off
    has off/all 'ENVS .*"SECRET=sesame"'
    has off/page_fault '^PFLT  0x7654320010 '
    has off/sleeps '^CSW   stop kernel$' '^CSW   resume kernel$'
    lacks off/all '^ *[0-9]+ [^ ]+ +(CALL|RET|GIO|STRU|ARGS|RING|PROC) '
}

@test "32-bit calls are named from the i386 table" {
    [[ $(uname -m) == x86_64 ]] || skip "only x86-64 runs i386 programs"
    run -32 ktrace -i -f i386.out sh -c '"$0/int80" && "$0/calls32"' "$PROGRAMS"
    kdump -A i386.out >i386
    has i386 'CALL  i386 chdir' 'NAMI  "/int80"' 'RET   i386 chdir -1 errno 2 ' 'CALL  x86_64 close\(-80\)' \
        'NAMI  "/thirty/two"' 'STRU  struct stat64 .*S_IFCHR' 'STRU  struct timespec \{ tv_sec=0, tv_nsec=1234 \}' \
        'RET   i386 mmap 3489660928/0xd0000000$' 'GIO   fd 1 wrote 11 bytes' '"thirty-two' \
        'CALL  i386 socketcall\(SYS_CONNECT' 'STRU  struct sockaddr \{ AF_INET, 127.0.0.1:0 \}' 'read 3 bytes' '"thi"$' \
        'CALL  i386 ipc\(SHMCTL' 'PROC  exit status 32'
}

# What is left of a trace without addresses, ids and the structures that hold them.
comparable() {
    kdump -t cniau "$1" | sed -E 's/^ *[0-9]+ [^ ]+ +//; s#^(RET   (set_tid_address|brk|mmap)) .*#\1#; s/0x[0-9a-f]{6,}/P/g' |
        sed '/^CALL  getrandom/,/^RET/d; /^CALL  munmap/d'
}

# The lines of a case that do not depend on how its threads interleave, or on where the recorder found the bytes.
essentials() {
    grep -E '^(NAMI|ARGS|USER|PSIG  SIG[^C]|PROC  (exit|killed)|RET .*errno)' "$1" |
        sed -E 's/ \(from [a-z ]+\)$//; s/ (from pid|addr|ip).*//' | sort
}

@test "the ptrace recorder writes the same records" {
    for backend in bpf ptrace; do
        mkdir "$backend"
        (cd "$backend" && ktrace --backend "$backend" -t +-r --io-bytes 1m "$PROGRAMS/transfer_cases")
        comparable "$backend/ktrace.out" >"$backend/lines"
    done
    diff bpf/lines ptrace/lines
    has bpf/lines '^GIO   fd 10 wrote 100000 bytes$'
    [[ $(grep -cE '^ +"?[a-z]{49}$' bpf/lines) == 2000 ]]

    ktrace --backend ptrace -i -t +-r -f ptrace.out sh -c '"$0/memory_cases" && "$0/signal_cases" &&
        for name in thread_execs main_thread_ends child_runs_first renames; do "$0/life_cases" $name || exit; done' "$PROGRAMS"
    split_cases ptrace.out ptrace
    for name in untouched_path untouched_exec page_end_path longest_path wild_pointers two_paths failed_exec \
        many_arguments user_data seccomp_denies seccomp_traps ignored faults thread_execs child_runs_first; do
        diff <(essentials "$name") <(essentials "ptrace/$name")
    done
    has ptrace/interrupted_read '^RET   read RESTART$' '^PSIG  SIGUSR1 caught handler=0x.* \(signal_cases\)' '^RET   read 1$'
    has ptrace/terminated '^PSIG  SIGTERM SIG_DFL code=SI_USER from pid' '^PROC  killed by SIGTERM$'
    has ptrace/main_thread_ends '^NAMI  "/after/main"$' '^PROC  exit status 5$'
    grep -qF 'new\nname CALL  close(-7)' ptrace/all
}
