/* Ends with status 0 if this kernel lets this user load a tracing program, and else says why not. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    static const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr request;

    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)return_zero;
    request.insn_cnt = 2;
    request.license = (uintptr_t) "Dual BSD/GPL";
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        perror("this kernel has no BTF");
    else if (syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request)) < 0)
        perror("cannot load a BPF program");
    else
        return 0;
    return 1;
}
