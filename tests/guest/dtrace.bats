#!/usr/bin/env bats
# The probes that need a disk, lock contention or kprobes, and the guide's one-liners, which watch the whole machine.
# shellcheck disable=SC2016
load ../helpers

SUBJECT=$PROGRAMS/dtrace_subject

teardown() {
    umount "$BATS_TEST_TMPDIR/disk" 2>/dev/null || true
}

@test "io and vminfo see a file go to the disk and come back" {
    mount_scratch_disk disk
    # A program too large for the read-ahead of its exec to bring in.
    cp "$BASH" disk/program
    sync disk/program
    cat >work <<'END'
dd if=/dev/zero of=disk/data bs=64k count=1 conv=fsync status=none
dd if=disk/program iflag=nocache count=0 status=none
disk/program -c :
END
    dtrace -q -c 'sh work' -o out -n '
        io::: /args[2]->fi_name == "data"/ {
            @[strjoin(strjoin(probename, args[2]->fi_pathname), args[1]->dev_pathname)] = sum(args[0]->b_flags & B_WRITE ? args[0]->b_bcount : 0);
        }
        vminfo:::pg*, vminfo:::maj_fault { @seen[probename] = max(arg0 > 0); }
        END { printa("%s %@d\n", @); printa("%s %@d\n", @seen); }'
    cat out
    grep -qx "start/data$SCRATCH_DISK 65536" out
    grep -qx "done/data$SCRATCH_DISK 65536" out
    [[ $(grep -Ecx '(pgin|pgpgin|pgout|pgpgout|maj_fault) 1' out) == 5 ]]
}

@test "lockstat times waits, and sched has ticks and preemptions" {
    dtrace -q -c "$SUBJECT locks 100000000" -o out -n '
        lockstat::: /arg0 && arg1 > 0 && arg1 < 60000000000/ { @[probename] = max(1); waited |= probename == "rw-block"; }
        sched:::tick /args[1]->pr_pid == $target/ { ticked = 1; }
        sched:::preempt /pid == $target/ { preempted = 1; }
        tick-100ms /waited && ticked && preempted/ { exit(0); }
        tick-60s { exit(1); }'
    grep -q rw-block out
}

@test "many fbt probes share kprobes, with typed arguments and results; dangerous ones are refused" {
    dtrace -q -c "$SUBJECT files" -o out -n 'fbt::vfs_get*:entry /0/ { }
        fbt::ksys_pread64:entry, fbt::vfs_read:entry /pid == $target && args[2] == 5/ { printf("%s\n", probefunc); self->in = 1; }
        fbt::vfs_read:return /self->in/ { printf("%d\n", args[1]); self->in = 0; }'
    grep -qx vfs_read out
    grep -qx 5 out
    run -1 dtrace -ln fbt::bpf_prog_put:entry
    [[ $output == *'runs BPF programs'* ]]
}

@test "the guide's one-liners run" {
    [[ $GUEST == 6.12-* ]] || skip "one guest is enough, and this one can attach many probes at once"
    sed -n "s/^    dtrace -n '\(.*\)'\$/\1/p" "$ROOT/docs/dtrace.md" | grep -v '\$target' >programs
    (($(wc -l <programs) >= 15))
    # Each has an aggregation called @ of its own, so they are given different names and run together.
    awk '{ gsub(/@/, "@a" NR); print }' programs >all.d
    dtrace -s all.d -c "$SUBJECT processes" >out
    grep -q 'subject sleep' out
}
