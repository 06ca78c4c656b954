/* Indexes into uregs[], in the order of the kernel's struct pt_regs. */
enum {
    R_R15, R_R14, R_R13, R_R12, R_RBP, R_RBX, R_R11, R_R10, R_R9, R_R8, R_RAX, R_RCX, R_RDX, R_RSI, R_RDI, R_ORIG_RAX,
    R_RIP, R_CS, R_RFL, R_RSP, R_SS, __REGISTER_COUNT,
    R_PC = R_RIP, R_SP = R_RSP, R_FP = R_RBP, R_PS = R_RFL, R_R0 = R_RAX, R_R1 = R_RDX
};

enum { O_DIRECT = 040000, O_LARGEFILE = 0100000, O_DIRECTORY = 0200000, O_NOFOLLOW = 0400000 };
