#include "base/io.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

int io_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, length - done);

        if (wrote >= 0)
            done += wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

ssize_t io_read_all(int fd, void *bytes, size_t length)
{
    size_t done = 0;

    while (done < length) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)bytes + done, length - done));

        if (got < 0)
            return -1;
        if (got == 0)
            break;
        done += got;
    }
    return (ssize_t)done;
}

void io_close(int *fd)
{
    int number = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
}

u64 io_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}
