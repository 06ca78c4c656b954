#include "base/private_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

int private_file_create(const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 &&
        (!S_ISREG(status.st_mode) ||
         (((status.st_mode & 07777) == 0600 || fchmod(fd, 0600) == 0) && ftruncate(fd, 0) == 0)))
        return fd;
    io_close(&fd);
    return error_system(error, "cannot write %s", path);
}

bool private_file_is_input(const char *output, const char *input)
{
    struct stat written, read;

    return output && input && stat(output, &written) == 0 && S_ISREG(written.st_mode) &&
           (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &read) : stat(input, &read)) == 0 &&
           written.st_dev == read.st_dev && written.st_ino == read.st_ino;
}
