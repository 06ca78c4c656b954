# What becomes of a process with pid and USDT probes, for each way that dtrace can end.
# shellcheck disable=SC2016
# bats file_tags=guests
load ../helpers

CLAUSES='BEGIN { printf("%d\n", $target); } probed$target:::all-kinds { }
    pid$target:a.out:hop:entry /arg0 == 8/ { printf("more\n"); } pid$target:a.out:hop:return /arg1 == 18/ { exit(0); }'

teardown() {
    exec 7>&- 8<&- 9<&-
    [[ -z ${tracer:-} ]] || kill -KILL "$tracer" 2>/dev/null || true
}

# ask NUMBER [ANSWER]: `probed serve` gives twice the number, and whether its semaphore is raised.
ask() {
    local answer
    echo "$1" >&7
    read -r -u 8 answer
    [[ $# == 1 || $answer == "$2" ]]
}

# start FLAG...: dtrace leads a process group, as a shell's job does, and prints to descriptor 9.
start() {
    setsid env --default-signal dtrace -q -o printed -n "$CLAUSES" "$@" 3>&- 7>&- 8<&- &
    tracer=$!
}

# end HOW STATUS: by exit(), a closed pipe, a signal, or the SIGINT that a terminal sends to the whole job.
end() {
    local status=0
    case $1 in
    exit) echo 9 >&7 && { read -r -u 8 _ || true; } ;;
    pipe) exec 9<&- && ask 8 ;;
    terminal) kill -INT -- "-$tracer" ;;
    *) kill "-$1" "$tracer" ;;
    esac
    wait "$tracer" || status=$?
    tracer=''
    exec 9<&-
    ((status == $2))
}

# with_command HOW STATUS FLAG...: ends dtrace while its command is serving.
with_command() {
    echo "$*"
    rm -f questions answers printed
    mkfifo questions answers printed
    setsid env --default-signal dtrace -q -o printed -n "$CLAUSES" -c "$PROGRAMS/probed serve" "${@:3}" <questions >answers 3>&- &
    tracer=$!
    exec 7>questions 8<answers 9<printed
    read -r -u 9 target
    read -r -u 8 _
    ask 4 '8 1'
    end "$1" "$2"
}

goes_on() {
    eventually ask 5 '10 0'
    exec 7>&-
    [[ $(cat <&8) == 'result 0' ]]
}

@test "a command is killed when tracing ends in the ordinary way, and otherwise goes on" {
    for how in exit INT TERM; do
        with_command $how 0
        [[ ! -e /proc/$target ]]
    done
    for ending in 'HUP 129' 'pipe 141' 'KILL 137'; do
        with_command "${ending% *}" "${ending#* }"
        goes_on
    done
}

@test "with nokill a command goes on, however dtrace ends" {
    for ending in {exit,INT,TERM,terminal}' 0' 'HUP 129' 'pipe 141' 'KILL 137'; do
        with_command "${ending% *}" "${ending#* }" -x nokill
        goes_on
    done
    with_command TERM 0 -n '#pragma D option nokill
        END { }'
    goes_on
}

@test "a running process goes on, however dtrace ends" {
    mkfifo questions answers printed
    "$PROGRAMS/probed" serve <questions >answers 3>&- &
    local server=$!
    exec 7>questions 8<answers
    read -r -u 8 _
    for ending in {exit,INT,TERM,terminal}' 0' 'HUP 129' 'pipe 141' 'KILL 137'; do
        echo "$ending"
        start -p $server
        exec 9<printed
        read -r -u 9 _
        # BEGIN is printed after the probes are on.
        ask 4 '8 1'
        end "${ending% *}" "${ending#* }"
        eventually ask 5 '10 0'
    done
    goes_on
    wait $server
}

@test "a command that is still held never starts, and is not left behind" {
    is_gone() { ! grep -qs '^State:.[^ZX]' "/proc/$1/status"; }
    is_held() { target=$(pgrep -P "$tracer" -x touch) && grep -q 'tracing stop' "/proc/$target/status"; }
    mkfifo printed
    for signal in INT TERM HUP PIPE KILL; do
        # Nobody reads the output, so dtrace waits to open it, with its command made.
        CLAUSES=BEGIN start -x nokill -c 'touch ran'
        eventually is_held
        kill "-$signal" "$tracer"
        wait "$tracer" || true
        eventually is_gone "$target"
    done
    run -4 dtrace -x nokill -c 'touch ran' -n 'BEGIN { exit(4); }'
    run -1 dtrace -x nokill -c 'touch ran' -n 'pid$target:libc:no_such_function:entry'
    [[ ! -e ran ]]
}
