/* What only the kernel sees: io_uring, page faults and context switches. */
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "cases.h"

static void *map_ring(int fd, size_t size, off_t part)
{
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, part);

    REQUIRE(mapped != MAP_FAILED);
    return mapped;
}

/* Submits the entries, and waits for as many completions. */
static void run_ring(unsigned setup, const struct io_uring_sqe *entries, unsigned count)
{
    struct io_uring_params parameters = {.flags = setup};
    int fd = (int)syscall(SYS_io_uring_setup, 8, &parameters);

    REQUIRE(fd >= 0);
    char *queue = map_ring(fd, parameters.sq_off.array + 8 * sizeof(unsigned), IORING_OFF_SQ_RING);
    memcpy(map_ring(fd, 8 * sizeof(*entries), IORING_OFF_SQES), entries, count * sizeof(*entries));
    for (unsigned i = 0; i < count; i++)
        ((unsigned *)(queue + parameters.sq_off.array))[i] = i;
    __atomic_store_n((unsigned *)(queue + parameters.sq_off.tail), count, __ATOMIC_RELEASE);
    REQUIRE(syscall(SYS_io_uring_enter, fd, count, count, IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, NULL, 0) ==
            count);
}

static void ring(void)
{
    static char bytes[8] = "ringing";
    int ends[2];

    REQUIRE(pipe(ends) == 0 && dup2(ends[0], 20) == 20 && dup2(ends[1], 21) == 21);
    const struct io_uring_sqe entries[] = {
        {.opcode = IORING_OP_READ, .fd = 20, .addr = (size_t)bytes, .len = 8, .user_data = 0xa1},
        {.opcode = IORING_OP_WRITE, .flags = IOSQE_ASYNC, .fd = 21, .addr = (size_t)bytes, .len = 7, .user_data = 0xb2},
        {.opcode = IORING_OP_FSYNC, .fd = 99, .user_data = 0xc3},
    };
    run_ring(0, entries, 3);
}

static void polled_ring(void)
{
    run_ring(IORING_SETUP_SQPOLL, &(struct io_uring_sqe){.opcode = IORING_OP_NOP, .user_data = 0xd4}, 1);
}

static void page_fault(void)
{
    volatile char *page = mmap((void *)0x7654320000, 4096, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

    REQUIRE(page != MAP_FAILED);
    page[0x10] = 1;
}

static void sleeps(void)
{
    usleep(200000);
}

int main(int argc, char *argv[])
{
    static const struct test_case cases[] = {CASE(ring), CASE(polled_ring), CASE(page_fault), CASE(sleeps)};

    (void)argc;
    return RUN_CASES(cases, argv);
}
