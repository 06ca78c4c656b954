#!/usr/bin/env -S dtrace -s
/*
 * A line for each TCP connection that a process opens or accepts.
 * usage: tcpsnoop.d [-p PID | -c COMMAND]
 */
#pragma D option quiet
#pragma D option defaultargs

inline int chosen = $target == 0 || progenyof($target);

BEGIN
{
    printf("%7s %-16s %-7s %-24s %5s %-24s %5s\n", "PID", "COMMAND", "EVENT", "LOCAL", "PORT", "REMOTE", "PORT");
}

/* A connection is established where a packet arrives, in whichever process is interrupted, so its opener is kept. */
tcp:::connect-request
/chosen/
{
    opener[args[1]->cs_cid] = pid + 1;
    opener_name[args[1]->cs_cid] = execname;
}

tcp:::state-change
/opener[args[1]->cs_cid] && (args[3]->tcps_state == TCP_STATE_ESTABLISHED || args[3]->tcps_state == TCP_STATE_CLOSED)/
{
    if (args[3]->tcps_state == TCP_STATE_ESTABLISHED) {
        printf("%7d %-16S %-7s %-24s %5d %-24s %5d\n", opener[args[1]->cs_cid] - 1, opener_name[args[1]->cs_cid],
            "connect", args[3]->tcps_laddr, args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport);
    }
    opener[args[1]->cs_cid] = 0;
    opener_name[args[1]->cs_cid] = 0;
}

/* A connection that arrives has no process until it is accepted. */
syscall::accept:return, syscall::accept4:return
/errno == 0 && chosen/
{
    this->socket = ((struct socket *)curthread->files->fdt->fd[arg0]->private_data)->sk;
    this->ends = &this->socket->__sk_common;
    this->family = this->ends->skc_family;
    if ((this->family == AF_INET || this->family == AF_INET6) && this->socket->sk_protocol == IPPROTO_TCP) {
        printf("%7d %-16S %-7s %-24s %5d %-24s %5d\n", pid, execname, "accept",
            this->family == AF_INET ? inet_ntop(AF_INET, &this->ends->skc_rcv_saddr)
                                    : inet_ntop(AF_INET6, &this->ends->skc_v6_rcv_saddr),
            this->ends->skc_num,
            this->family == AF_INET ? inet_ntop(AF_INET, &this->ends->skc_daddr)
                                    : inet_ntop(AF_INET6, &this->ends->skc_v6_daddr),
            ntohs(this->ends->skc_dport));
    }
}
