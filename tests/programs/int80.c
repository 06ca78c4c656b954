/* A 64-bit x86 program that makes one call by the 32-bit convention, between two native ones. */
#include <sys/mman.h>

#include "cases.h"

int main(void)
{
#ifdef __x86_64__
    char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    long result = 12; /* chdir there, brk here */

    REQUIRE(low != MAP_FAILED);
    memcpy(low, "/int80", sizeof("/int80"));
    mark("int80");
    __asm__ volatile("int $0x80" : "+a"(result) : "b"(low) : "memory", "r8", "r9", "r10", "r11");
    REQUIRE((int)result == -ENOENT && close(-80) < 0);
    mark("end");
    return 0;
#else
    return 1;
#endif
}
