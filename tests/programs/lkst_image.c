/* lkst_image PAGES MEGABYTES: writes a raw memory image of that size, with a recorder's pinned pages scattered in it.
 */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define SPACING 13

int main(int argc, char *argv[])
{
    static char page[PAGE];
    static union bpf_attr pin, lookup;
    static uint32_t slot;

    if (argc != 3)
        errx(2, "usage: lkst_image PAGES MEGABYTES");
    pin.pathname = (uintptr_t)argv[1];
    long map = syscall(SYS_bpf, BPF_OBJ_GET, &pin, sizeof(pin));
    if (map < 0)
        err(1, "%s", argv[1]);

    lookup.map_fd = map;
    lookup.key = (uintptr_t)&slot;
    lookup.value = (uintptr_t)page;
    for (unsigned long at = 0, count = strtoul(argv[2], NULL, 10) * (1048576 / PAGE); at < count; at++) {
        if (at % SPACING == 0 && syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof(lookup)) == 0)
            slot++;
        else
            memset(page, (int)at, PAGE);
        fwrite(page, PAGE, 1, stdout);
    }
    return fflush(stdout) != 0;
}
