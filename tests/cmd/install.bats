# make install.
load ../helpers

@test "make install honours PREFIX and DESTDIR, and keeps an edited configuration" {
    mkdir -p stage/etc
    echo edited >stage/etc/lkst.conf
    env -u MAKEFLAGS make -s -C "$ROOT" BUILD="${BUILD#"$ROOT"/}" PREFIX=/usr DESTDIR="$PWD/stage" install
    cd stage
    usr/bin/kdump --version
    usr/sbin/lkst --version
    [[ -f usr/share/man/man1/ktrace.1 && -f usr/share/man/man8/lkst.8 && -n $(ls usr/include) ]]
    grep -x 'ExecStart=/usr/sbin/lkst start --foreground --config /etc/lkst.conf' usr/lib/systemd/system/lkst.service
    [[ $(<etc/lkst.conf) == edited ]]
}
