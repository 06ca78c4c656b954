# make deb. tools/fresh-root also installs the package, on a system that has nothing else.
load ../helpers

setup_file() {
    DEB=$(echo "$BUILD"/ktrace_*.deb) TREE=$BATS_FILE_TMPDIR/tree
    export DEB TREE
    dpkg-deb --raw-extract "$DEB" "$TREE"
}

@test "the package passes lintian without errors or warnings" {
    lintian --no-cfg --fail-on error,warning "$DEB"
}

@test "the package holds every part, enables no service, and shares no file with systemtap-sdt-dev" {
    cd "$TREE"
    ls usr/bin/{ktrace,kdump,kstrace,kreport} usr/sbin/{dtrace,lkst} usr/include/ktrace/utrace.h \
        usr/share/man/{man1/{ktrace,kdump,kstrace,kreport}.1,man3/utrace.3,man8/{dtrace,lkst}.8}.gz \
        usr/share/zsh/vendor-completions/_ktrace usr/share/doc/ktrace/docs/dtrace.md usr/share/dtrace/library/io.d
    ls -L usr/share/bash-completion/completions/{ktrace,kdump,kstrace,kreport,dtrace,lkst}
    diff <(ls "$ROOT/share/dtrace") <(ls -I library usr/share/dtrace)
    [[ $(head -qn 1 usr/share/dtrace/*.d | sort -u) == '#!/usr/sbin/dtrace -s' ]]
    cmp "$ROOT/LICENSE" usr/share/doc/ktrace/LICENSE
    [[ $(<DEBIAN/conffiles) == /etc/lkst.conf ]]
    grep -x 'ExecStart=/usr/sbin/lkst start --foreground --config /etc/lkst.conf' lib/systemd/system/lkst.service
    grep '^Depends: .*libbpf1.*libkdumpfile.*libstdc++6' DEBIAN/control
    [[ ! $(find . -name '*.wants') ]]
    run -1 grep -E '^[^#]*(enable|start)' DEBIAN/postinst

    theirs=$(dpkg-query --listfiles systemtap-sdt-dev)
    [[ $theirs == */usr/bin/dtrace* ]]
    run -1 grep -Fx "$theirs" <(find . ! -type d -printf '/%P\n')
}

@test "systemd finds nothing wrong with the unit" {
    mkdir units
    sed "s|=/usr/sbin/|=$TREE/usr/sbin/|" "$TREE/lib/systemd/system/lkst.service" >units/lkst.service
    printf '[Unit]\nDescription=A stand-in\n' >units/sysinit.target
    # It reads these two units, and none of this machine's. A misspelt setting is only a warning.
    SYSTEMD_UNIT_PATH=$PWD/units run -0 systemd-analyze verify --man=no lkst.service
    [[ $output != *lkst* ]]
}

@test "the unpacked package's commands do their jobs" {
    # shellcheck disable=SC2016
    job='cd "$(mktemp -d -p "$2")" && PATH=$1/usr/bin:$1/usr/sbin:/usr/bin && cp "$3" . && ./main-jobs &&
        dtrace -s "$1/usr/share/dtrace/opensnoop.d" -c "cat notes"'
    if "$PROGRAMS/can_load_bpf"; then
        run -0 sh -c "$job" sh "$TREE" "$PWD" "$BATS_TEST_DIRNAME/main-jobs"
    else
        run -0 "$ROOT/tools/guest" --no-build --host-root "6.1-$HOSTTYPE" \
            sh -c "dpkg-deb -x '$DEB' /tmp/tree && $job" sh /tmp/tree /tmp "$BATS_TEST_DIRNAME/main-jobs"
    fi
    [[ $output == *'ok: kdump --class sched'* && $output =~ cat\ .*notes ]]
}
