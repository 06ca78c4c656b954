#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/io.h"

static s64 namespace_offset;

static void read_namespace_offset(void)
{
    struct buffer text = {0};
    char *at;

    if (buffer_read_file(&text, "/proc/self/timens_offsets", KIB) == 0 &&
        (at = strstr(buffer_string(&text), "boottime"))) {
        s64 seconds = strtoll(at + strlen("boottime"), &at, 10);

        namespace_offset = seconds * (s64)SECOND + strtoll(at, NULL, 10);
    }
    buffer_free(&text);
}

u64 clock_boot(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_namespace_offset);
    return io_clock(CLOCK_BOOTTIME) - namespace_offset;
}

s64 clock_wall_offset(void)
{
    /* Each measurement is a little off. Keeping one until it is provably wrong stops wall times from running back. */
    static _Thread_local s64 kept;
    u64 narrowest = ~0ULL;
    s64 offset = 0;

    for (int attempt = 0; attempt < 8; attempt++) {
        u64 before = clock_boot(), wall = io_clock(CLOCK_REALTIME), width = clock_boot() - before;

        if (width < narrowest) {
            narrowest = width;
            offset = (s64)(wall - before - width / 2);
        }
    }
    if ((u64)llabs(offset - kept) > narrowest + MICROSECOND)
        kept = offset;
    return kept;
}
