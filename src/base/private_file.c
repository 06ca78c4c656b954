#include "base/private_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/safe_path.h"

int private_file_create(const char *path, struct error *error)
{
    int fd = safe_path_open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600, error);
    struct stat status;

    if (fd < 0)
        return error_set(error, "cannot write %s: %s", path, error->text);
    if (fstat(fd, &status) == 0 &&
        (!S_ISREG(status.st_mode) ||
         (((status.st_mode & 07777) == 0600 || fchmod(fd, 0600) == 0) && ftruncate(fd, 0) == 0)))
        return fd;
    io_close(&fd);
    return error_system(error, "cannot write %s", path);
}

int private_file_nameless(const char *folder, int flags)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC | flags, 0600);

    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    char *name = memory_format("%s/ktrace.XXXXXX", folder);
    fd = mkostemp(name, O_CLOEXEC | flags);
    if (fd >= 0)
        unlink(name);
    free(name);
    return fd;
}

int private_file_link(int fd, int folder, const char *name)
{
    char self[64];

    snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
    if (linkat(fd, "", folder, name, AT_EMPTY_PATH) == 0)
        return 0;
    return errno == ENOENT ? linkat(AT_FDCWD, self, folder, name, AT_SYMLINK_FOLLOW) : -1;
}

static char *hidden_name(const char *command)
{
    return memory_format(".%s.%d.%llx", command, getpid(), io_clock(CLOCK_REALTIME));
}

static void forget(char **temporary)
{
    free(*temporary);
    *temporary = NULL;
}

int private_file_begin(int folder, int flags, const char *command, char **temporary)
{
    int fd = openat(folder, ".", O_TMPFILE | O_CLOEXEC | flags, 0600);

    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    *temporary = hidden_name(command);
    fd = openat(folder, *temporary, O_CREAT | O_EXCL | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        forget(temporary);
    return fd;
}

int private_file_replace(int fd, int folder, const char *name, const char *command, char **temporary)
{
    if (!*temporary) {
        *temporary = hidden_name(command);
        if (private_file_link(fd, folder, *temporary) < 0) {
            forget(temporary);
            return -1;
        }
    }
    if (renameat(folder, *temporary, folder, name) < 0)
        return -1;
    forget(temporary);
    return 0;
}

bool private_file_is_input(const char *output, const char *input)
{
    struct stat written, read;

    return output && input && stat(output, &written) == 0 && S_ISREG(written.st_mode) &&
           (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &read) : stat(input, &read)) == 0 &&
           written.st_dev == read.st_dev && written.st_ino == read.st_ino;
}
