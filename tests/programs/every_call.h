/*
 * Raw system calls without the C library's types, so that the same source builds for i386 with -m32 -nostdlib.
 * Structures are the kernel's own, or arrays of longs, which have the right width on every ABI.
 */
#pragma once

#include <asm/unistd.h>

long syscall(long number, ...);

#define CALL(name, ...) CALL_SIX(__NR_##name, __VA_ARGS__ __VA_OPT__(, ) 0, 0, 0, 0, 0, 0)
#define CALL_NUMBER(...) CALL_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CALL_SIX(number, a, b, c, d, e, f, ...) \
    syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define LONGS(...) ((long[]){__VA_ARGS__})
#define INTS(...) ((int[]){__VA_ARGS__})
#define NEW(type, ...) (&(struct type){__VA_ARGS__})

#ifdef __i386__
__asm__(".globl _start\n"
        "_start: call main\n"
        "syscall: push %ebx; push %esi; push %edi; push %ebp\n"
        "  mov 20(%esp), %eax; mov 24(%esp), %ebx; mov 28(%esp), %ecx; mov 32(%esp), %edx\n"
        "  mov 36(%esp), %esi; mov 40(%esp), %edi; mov 44(%esp), %ebp\n"
        "  int $0x80\n"
        "  pop %ebp; pop %edi; pop %esi; pop %ebx; ret\n"
        "leave_handler: mov $173, %eax; int $0x80\n");
#define WIDE(value) (value), 0
#elif defined(__x86_64__)
__asm__("leave_handler: mov $15, %eax; syscall\n");
#define WIDE(value) (value)
#else
__asm__("leave_handler: mov x8, #139\n svc #0\n");
#define WIDE(value) (value)
#endif

void leave_handler(void) __attribute__((visibility("hidden")));
