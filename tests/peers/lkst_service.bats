# lkst among services: what lkst.service relies on, and mount namespaces.
load ../helpers
load ../lkst

@test "lkst start --foreground tells systemd when it is recording, and stops on SIGTERM" {
    grep -x Type=notify "$ROOT/etc/lkst.service.in"
    for name in "$PWD/notify" "@$PWD/notify"; do
        NOTIFY_SOCKET=$name python3 - 3>&- <<'END'
import os, socket, subprocess
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
name = os.environ["NOTIFY_SOCKET"]
manager.bind("\0" + name[1:] if name[0] == "@" else name)
manager.settimeout(240)
daemon = subprocess.Popen("lkst start --foreground --mask none --dir saved".split())
assert manager.recv(100) == b"READY=1"
subprocess.run(["lkst", "mark", "ready"], check=True)
daemon.terminate()
assert daemon.wait() == 0
END
        [[ ! -e run/bpf ]]
    done
}

# bats test_tags=guests
@test "a mount namespace that cannot see the recorder says so, and does it no harm" {
    mkfifo go
    # shellcheck disable=SC2016
    unshare --mount --propagation private bash -c '
        touch apart; read -r <go; for command in status stop "start --dir saved"; do lkst $command || echo failed; done
    ' >said 2>&1 3>&- &
    eventually test -e apart
    LKST_RUNTIME_DIR=run start_recorder --mask none --on mark=save:snapshot
    echo >go
    wait $!
    [[ $(<said) == *'cannot see'*failed*'cannot see'*failed*'already running'*failed ]]
    lkst mark save
    eventually saved_shows 'mark text="save"'
}
