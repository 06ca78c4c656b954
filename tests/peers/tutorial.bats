# The commands of docs/tutorial.md and docs/migrating.md, taken from the pages. tests/crash has the crashed kernel.
load ../helpers

# The user nobody must be able to reach the folder.
setup() {
    folder=$(mktemp -d -p /tmp)
    chmod 755 "$folder"
    cd "$folder" || return
    cp "$ROOT"/examples/* .
}

teardown() {
    [[ ! -s shop.pid || $(readlink "/proc/$(<shop.pid)/cwd") != "$folder" ]] || kill "$(<shop.pid)" || true
    rm -rf "$folder"
}

follow() {
    PATH=$BUILD:/usr/bin:/usr/sbin python3 "$ROOT/tests/tutorial.py" "$ROOT/docs/tutorial.md" "$1"
}

@test "the tutorial finds the file that will not open" {
    follow 'A file that will not open'
}

@test "the tutorial finds what the slow server waits for" {
    run -0 follow 'A slow server'
    [[ $output == *$'\n3 reads timed out'* ]]
    # The last answer does not wait for the cache.
    grep -E '^[0-9.]+ s$' <<<"$output" | awk 'NR == 1 { first = $1 } END { exit !(first >= 0.4 && $1 < first) }'
}

@test "the tutorial finds what the installer did" {
    follow 'An untrusted installer'
}

@test "the commands of the page for other tracers' users run" {
    # shellcheck disable=SC2016
    sed -nE 's/^\|.*\| `((ktrace|kdump|kstrace|kreport|dtrace) [^`]*)` \|$/\1/p' "$ROOT/docs/migrating.md" >commands
    (($(wc -l <commands) >= 20))
    ./shop
    while read -r command; do
        echo "# $command"
        PID=$(<shop.pid) bash -ec "$command" </dev/null >output 2>&1 || { cat output && false; }
        [[ -s output || $command == ktrace* || $command == 'dtrace -e '* ]]
    done <commands
}
