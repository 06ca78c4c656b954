#include "base/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

/* Returns 0, or the errno of trying to run it. */
static int examine(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 ? errno : 0;
}

static char *search_path(const char *name, int *number)
{
    const char *folders = getenv("PATH");

    *number = ENOENT;
    for (const char *at = folders ? folders : "/bin:/usr/bin"; *name; at++) {
        int length = (int)strcspn(at, ":");
        char *path = memory_format("%.*s%s%s", length, at, length ? "/" : "", name);
        int result = examine(path);

        if (result == 0)
            return path;
        if (result == EACCES && access(path, F_OK) == 0)
            *number = EACCES;
        free(path);
        at += length;
        if (!*at)
            break;
    }
    return NULL;
}

char *exec_find(const char *name, struct error *error)
{
    bool is_path = strchr(name, '/');
    int number = is_path ? examine(name) : 0;
    char *path = !is_path ? search_path(name, &number) : number == 0 ? memory_string(name) : NULL;

    if (path)
        return path;
    if (number == ENOENT && !is_path)
        error_set(error, "%s: command not found", name);
    else
        error_set(error, "cannot run %s: %s", name, strerror(number));
    error->number = number;
    return NULL;
}

int exec_status(int number)
{
    return number == ENOENT || number == ENOTDIR ? EXEC_NOT_FOUND : EXEC_CANNOT_RUN;
}
