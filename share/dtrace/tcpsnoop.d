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

/*
 * The tcp provider's probes fire where packets arrive, in whichever process is interrupted. The system calls know
 * their process, so the socket is found from the descriptor.
 */
syscall::connect:entry
/chosen/
{
    self->descriptor = arg0 + 1;
}

syscall::connect:return
{
    this->descriptor = errno == 0 || errno == EINPROGRESS ? self->descriptor - 1 : -1;
    self->descriptor = 0;
}

syscall::accept:return, syscall::accept4:return
{
    this->descriptor = errno == 0 && chosen ? arg0 : -1;
}

syscall::connect:return, syscall::accept:return, syscall::accept4:return
/this->descriptor >= 0/
{
    this->socket = ((struct socket *)curthread->files->fdt->fd[this->descriptor]->private_data)->sk;
    this->ends = &this->socket->__sk_common;
    this->family = this->ends->skc_family;
    if ((this->family == AF_INET || this->family == AF_INET6) && this->socket->sk_protocol == IPPROTO_TCP) {
        printf("%7d %-16S %-7s %-24s %5d %-24s %5d\n", pid, execname, probefunc == "connect" ? "connect" : "accept",
            this->family == AF_INET ? inet_ntop(AF_INET, &this->ends->skc_rcv_saddr)
                                    : inet_ntop(AF_INET6, &this->ends->skc_v6_rcv_saddr),
            this->ends->skc_num,
            this->family == AF_INET ? inet_ntop(AF_INET, &this->ends->skc_daddr)
                                    : inet_ntop(AF_INET6, &this->ends->skc_v6_daddr),
            ntohs(this->ends->skc_dport));
    }
}
