#include "flight/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"

int new_file_open(struct new_file *output, const char *path, struct error *error)
{
    struct stat status;

    *output = (struct new_file){.path = path};
    if (strcmp(path, "-") == 0) {
        if (isatty(STDOUT_FILENO))
            return error_set(error, "a trace is not for a terminal; pipe it to kdump -f -");
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    } else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else if (strncmp(path, "/dev/", 5) == 0 && lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        /* /dev/stdout is a link that must not be replaced. */
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_TRUNC);
    } else {
        output->temporary = memory_format("%s.XXXXXX", path);
        output->fd = mkostemp(output->temporary, O_CLOEXEC);
    }
    if (output->fd >= 0)
        return 0;
    error_system(error, "cannot create %s", path);
    free(output->temporary);
    return -1;
}

int new_file_close(struct new_file *output, int result, bool durable, struct error *error)
{
    if (result == 0 && output->temporary &&
        ((durable && fsync(output->fd) < 0) || rename(output->temporary, output->path) < 0))
        result = error_system(error, "cannot write %s", output->path);
    io_close(&output->fd);
    if (output->temporary && result < 0) {
        unlink(output->temporary);
    } else if (output->temporary && durable) {
        int folder = open(dirname(output->temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (folder >= 0)
            fsync(folder);
        io_close(&folder);
    }
    free(output->temporary);
    return result;
}

int files_make_folder(const char *folder, struct error *error)
{
    char *path = memory_string(folder);
    struct stat status;

    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')) && slash[1]; *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    free(path);
    if ((mkdir(folder, 0700) < 0 && errno != EEXIST) || stat(folder, &status) < 0)
        return error_system(error, "cannot make the folder %s", folder);
    return S_ISDIR(status.st_mode) ? 0 : error_set(error, "%s is not a folder", folder);
}

char *files_name(const char *folder, const char *prefix, const char *label)
{
    for (u64 now = io_clock(CLOCK_REALTIME) / MILLISECOND;; now++) {
        char stamp[32];
        struct stat status;
        struct tm parts;

        strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&(time_t){(time_t)(now / 1000)}, &parts));
        char *path =
            memory_format("%s/%s-%s.%03lluZ%s%s.out", folder, prefix, stamp, now % 1000, *label ? "-" : "", label);
        if (lstat(path, &status) < 0)
            return path;
        free(path);
    }
}

void files_prune(const char *folder, const char *prefix, u64 count, u64 size)
{
    char *pattern = memory_format("%s-????????T??????.???Z*.out", prefix);
    int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent **entries = NULL;
    u64 seen = 0, total = 0;

    for (int i = scandirat(directory, ".", &entries, NULL, alphasort); i-- > 0; free(entries[i])) {
        const char *name = entries[i]->d_name;
        struct stat status;

        if (fnmatch(pattern, name, 0) != 0 || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode) || status.st_uid != geteuid())
            continue;
        total += status.st_size;
        if (++seen > 1 && (seen > count || total > size))
            unlinkat(directory, name, 0);
    }
    free(entries);
    io_close(&directory);
    free(pattern);
}
