/* A 32-bit x86 program. It needs no 32-bit C library. */
enum {
    EXIT = 1,
    CHDIR = 12,
    MMAP = 90,
    SOCKETCALL = 102,
    IPC = 117,
    WRITEV = 146,
    NANOSLEEP = 162,
    STAT64 = 195
};
enum {
    SOCKET = 1,
    CONNECT = 3,
    SOCKETPAIR = 8,
    SEND = 9,
    RECV = 10,
    SHMCTL = 24
};

static long call(long number, long first, const void *second, long third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third), "S"(0), "D"(0) : "memory");
    return number;
}

void start(void);

void start(void)
{
    unsigned char address[16] = {2, 0, 0, 0, 127, 0, 0, 1}, status[128];
    char word[] = "thirty", taken[] = "########";
    long ends[2] = {0};

    call(CHDIR, (long)"/thirty/two", 0, 0);
    call(STAT64, (long)"/dev/null", status, 0);
    call(NANOSLEEP, (long)(long[]){0, 1234}, 0, 0);
    call(MMAP, (long)(unsigned long[]){0xd0000000, 4096, 3, 0x32, ~0UL, 0}, 0, 0);
    call(WRITEV, 1, (long[]){(long)word, 6, (long)"-two\n", 5}, 2);
    long fd = call(SOCKETCALL, SOCKET, (long[]){2, 2, 0}, 0);
    call(SOCKETCALL, CONNECT, (long[]){fd, (long)address, sizeof(address)}, 0);
    call(SOCKETCALL, SOCKETPAIR, (long[]){1, 1, 0, (long)ends}, 0);
    call(SOCKETCALL, SEND, (long[]){ends[0], (long)word, 3, 0}, 0);
    call(SOCKETCALL, RECV, (long[]){ends[1], (long)taken, 8, 0}, 0);
    call(IPC, SHMCTL, (void *)-1, 0);
    call(EXIT, 32, 0, 0);
}
