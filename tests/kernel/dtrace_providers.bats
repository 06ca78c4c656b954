#!/usr/bin/env bats
# The kernel providers that a process can provoke by itself.
# shellcheck disable=SC2016
load ../helpers

SUBJECT=$PROGRAMS/dtrace_subject

# has LINE...: each is a whole line of the file out.
has() {
    for line; do grep -qxF -- "$line" out || { cat out && echo "missing: $line" && return 1; }; done
}

@test "proc follows forks, threads, execs, signals and exits" {
    dtrace -q -c "$SUBJECT processes" -o out -n 'inline int ours = pid == $target || ppid == $target;
        proc:::create /ours/ { printf("create %d\n", args[0]->pr_ppid == pid); }
        proc:::lwp-create /ours/ { @[probename] = sum(args[0]->pr_lwpid != tid && args[1]->pr_pid > 0); }
        proc:::start, proc:::lwp-start, proc:::lwp-exit /ours/ { @[probename] = sum(1); }
        proc:::exec /ours/ { printf("exec %s\n", args[0]); }
        proc:::exec-failure /ours/ { printf("failure %d\n", args[0]); }
        proc:::exec-success /ours/ { printf("success %s\n", curpsinfo->pr_psargs); }
        proc:::exit /ours/ { printf("exit %d %d\n", pid == $target, args[0]); }
        proc:::signal-send, proc:::signal-discard /pid == $target/ { printf("%s %d %d\n", probename, args[2], args[1]->pr_pid == pid); }
        proc:::signal-handle, proc:::signal-clear /pid == $target/ { printf("%s %d\n", probename, args[0]); }
        END { printa("%s %@d\n", @); }'
    has 'create 1' 'lwp-create 5' 'start 1' 'lwp-start 5' 'lwp-exit 6' 'exec /no/such/program' 'failure 2' \
        'exec /proc/self/exe' 'success subject sleep' 'exit 0 1' 'exit 1 1' 'signal-send 10 1' 'signal-discard 1 1' \
        'signal-handle 10' 'signal-clear 12'
}

@test "sched, sysinfo, vminfo and sdt see a process work and sleep, and stacks have names" {
    dtrace -q -c "$SUBJECT processes" -o out -n 'inline int ours = pid == $target || ppid == $target;
        sched:::sleep, sched:::on-cpu, sched:::surrender, vminfo:::as_fault, sysinfo:::sysfork, sysinfo:::sysexec,
        sysinfo:::pswitch, sysinfo:::sysread /ours/ { @[probename] = max(1); }
        sched:::off-cpu /ours/ { @[probename] = max(args[0]->pr_lwpid != tid); @stacks[stack(8)] = count(); }
        sched:::wakeup /args[1]->pr_ppid == $target/ { @[probename] = max(args[0]->pr_name == "exe"); }
        sched:::enqueue, sched:::dequeue /args[1]->pr_ppid == $target/ { @[probename] = max(args[2]->cpu_id >= 0); }
        sysinfo:::readch /ours/ { @[probename] = max(arg0 > 0); }
        sdt:sched::sched_process_fork /args[0]->tgid == $target/ { @[probename] = max(args[1]->pid > 0); }
        BEGIN { printf("%a %a\n", (char *)`schedule + 1, mod(&`schedule)); }
        END { printa("%s %@d\n", @); }'
    has {sleep,on-cpu,off-cpu,surrender,wakeup,enqueue,dequeue,as_fault,sysfork,sysexec,pswitch,sysread,readch}' 1' \
        'sched_process_fork 1' 'vmlinux`schedule+0x1 vmlinux'
    grep -q '^ *vmlinux`do_nanosleep+0x' out
    run ! grep -q bpf_ out
}

@test "ip, tcp and udp see connections and data, in IPv4 and IPv6" {
    cat >network.d <<'END'
inline int ours = curthread->nsproxy->net_ns->ns.inum == $1;
tcp:::connect-*, tcp:::accept-established /((struct sock *)arg1)->__sk_common.skc_net.net->ns.inum == $1/ {
    printf("%s %s %d\n", probename, args[3]->tcps_raddr, probename == "accept-established" ? args[3]->tcps_lport : args[3]->tcps_rport);
}
tcp:::state-change /ours && args[3]->tcps_state == TCP_STATE_LISTEN/ { printf("from %s\n", tcp_state_string[args[5]->tcps_state]); }
inline int inside[int64_t skb] = ((struct sk_buff *)skb)->dev->nd_net.net->ns.inum == $1;
tcp:::accept-refused /inside[arg0]/ { printf("refused %s %d\n", args[2]->ip_saddr, args[4]->tcp_sport); }
tcp:::send, tcp:::receive /inside[arg0] && args[4]->tcp_flags & TH_PUSH/ {
    printf("tcp %s %s %d %d\n", probename, args[3]->tcps_laddr, args[4]->tcp_dport, args[2]->ip_plength - args[4]->tcp_offset);
}
udp::: /inside[arg0]/ { printf("udp %s %s %d %d\n", probename, args[2]->ip_daddr, args[3]->udps_lport, args[4]->udp_length); }
ip::: /inside[arg0] && args[4]->ipv4_protocol + args[5]->ipv6_nexthdr == IPPROTO_UDP/ {
    printf("ip %s %d %s %d\n", probename, args[2]->ip_ver, args[3]->if_name, args[2]->ip_plength);
}
END
    unshare --net bash -c 'dtrace -q -o out -s network.d -c "$1 network" "$(stat -Lc %i /proc/self/ns/net)"' - "$SUBJECT"
    for address in 127.0.0.1 ::1; do
        has {connect-request,connect-established,accept-established}" $address 4000" "connect-refused $address 4001" \
            "refused $address 4001" "tcp "{send,receive}" $address 4000 5" "udp "{send,receive}" $address 4000 15"
    done
    has 'from state-closed' 'ip '{send,receive}' '{4,6}' lo 15'
}

@test "fbt works, or says in one line that the kernel allows neither way" {
    run dtrace -q -c "$SUBJECT files" -o out -n 'fbt::vfs_write:entry /pid == $target && args[2] == 9/ { printf("%s\n", args[0]->f_path.dentry->d_name.name); self->in = 1; }
        fbt::vfs_write:return /self->in/ { printf("%d\n", args[1]); self->in = 0; }'
    if ktrace --check | grep -Eqi '^ *(fentry|kprobes).* (yes|works)'; then
        has made.txt 9
    else
        [[ $status == 1 && ${lines[0]} == *'fbt needs fentry or kprobes'* ]]
    fi
}
