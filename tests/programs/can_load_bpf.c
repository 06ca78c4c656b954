/* Ends with status 0 if this kernel lets this user load a tracing program, and else says why not. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    /* A locked-down kernel loads other programs, and refuses this one. */
    static const struct bpf_insn read_kernel[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 1, .src_reg = 10},
        {.code = BPF_ALU64 | BPF_ADD | BPF_K, .dst_reg = 1, .imm = -8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 2, .imm = 8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr request;

    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)read_kernel;
    request.insn_cnt = sizeof(read_kernel) / sizeof(*read_kernel);
    request.license = (uintptr_t) "Dual BSD/GPL";
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        perror("this kernel has no BTF");
    else if (syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request)) < 0)
        perror("cannot load a BPF program");
    else
        return 0;
    return 1;
}
