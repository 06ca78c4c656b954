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
#include "base/private_file.h"
#include "base/safe_path.h"

#define STAMP "%Y%m%dT%H%M%S"

struct listing {
    struct listed_file {
        char *name;
        u64 size;
    } * files;
    size_t count;
};

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* The file has no name until it is whole, so a writer that is killed leaves nothing. Not every file system can do so.
 */
static int create(struct new_file *output, struct error *error)
{
    char *path = memory_string(output->path);

    output->folder = safe_path_folder(dirname(path), error);
    free(path);
    if (output->folder < 0)
        return -1;
    int fd = private_file_begin(output->folder, O_WRONLY, "lkst", &output->temporary);
    return fd < 0 ? error_set(error, "%s", strerror(errno)) : fd;
}

/* /dev/stdout is a link that must not be replaced, even when it leads to a regular file. */
static bool is_stream(const char *path)
{
    struct stat status;

    return (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
           (strncmp(path, "/dev/", 5) == 0 && lstat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

int new_file_open(struct new_file *output, const char *path, struct error *error)
{
    *output = (struct new_file){.path = path, .folder = -1};
    if (strcmp(path, "-") == 0) {
        if (isatty(STDOUT_FILENO))
            return error_set(error, "a trace is not for a terminal; pipe it to kdump -f -");
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        return output->fd < 0 ? error_system(error, "cannot write to standard output") : 0;
    }
    output->fd = is_stream(path) ? safe_path_open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_TRUNC, 0, error)
                                 : create(output, error);
    if (output->fd >= 0)
        return 0;
    io_close(&output->folder);
    return error_set(error, "cannot create %s: %s", path, error->text);
}

static int take_name(struct new_file *output)
{
    const char *name = last_name(output->path);

    if (!output->temporary) {
        if (private_file_link(output->fd, output->folder, name) == 0)
            return 0;
        if (errno != EEXIST)
            return -1;
    }
    return private_file_replace(output->fd, output->folder, name, "lkst", &output->temporary);
}

int new_file_close(struct new_file *output, int result, bool durable, struct error *error)
{
    if (result == 0 && output->folder >= 0 && ((durable && fsync(output->fd) < 0) || take_name(output) < 0))
        result = error_system(error, "cannot write %s", output->path);
    if (result < 0 && output->temporary) {
        unlinkat(output->folder, output->temporary, 0);
    } else if (result == 0 && output->folder >= 0 && durable) {
        int folder = openat(output->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        fsync(output->fd); /* its count of links has changed */
        if (folder >= 0)
            fsync(folder);
        io_close(&folder);
    }
    io_close(&output->fd);
    io_close(&output->folder);
    free(output->temporary);
    return result;
}

int files_make_folder(const char *folder, struct error *error)
{
    int fd = safe_path_make_folder(folder, true, error);

    if (fd < 0 && errno == ENOTDIR)
        return error_set(error, "%s is not a folder", folder);
    if (fd < 0)
        return error_set(error, "cannot make the folder %s: %s", folder, error->text);
    close(fd);
    return 0;
}

/* The files so named that this user wrote, the newest first. */
static struct listing list_files(int folder, const char *prefix)
{
    char *pattern = memory_format("%s-????????T??????.???Z*.out", prefix);
    struct listing listing = {0};
    struct dirent **entries = NULL;

    for (int i = scandirat(folder, ".", &entries, NULL, alphasort); i-- > 0; free(entries[i])) {
        const char *name = entries[i]->d_name;
        struct stat status;

        if (fnmatch(pattern, name, 0) == 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && status.st_uid == geteuid())
            *ARRAY_APPEND(listing.files, listing.count) = (struct listed_file){memory_string(name), status.st_size};
    }
    free(entries);
    free(pattern);
    return listing;
}

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->files[i].name);
    free(listing->files);
}

/* The time in the newest file's name, in milliseconds, or 0. */
static u64 newest_stamp(const char *folder, const char *prefix)
{
    int directory = safe_path_folder(folder, &(struct error){0});
    struct listing listing = list_files(directory, prefix);
    struct tm parts = {0};
    const char *rest = listing.count ? strptime(listing.files[0].name + strlen(prefix) + 1, STAMP ".", &parts) : NULL;
    u64 stamp = rest && parts.tm_year >= 70 ? (u64)timegm(&parts) * 1000 + strtoul(rest, NULL, 10) : 0;

    listing_free(&listing);
    io_close(&directory);
    return stamp;
}

char *files_name(const char *folder, const char *prefix, const char *label)
{
    u64 present = io_clock(CLOCK_REALTIME) / MILLISECOND, newest = newest_stamp(folder, prefix);

    for (u64 now = MAXIMUM(present, newest + 1);; now++) {
        char stamp[32];
        struct stat status;
        struct tm parts;

        strftime(stamp, sizeof(stamp), STAMP, gmtime_r(&(time_t){(time_t)(now / 1000)}, &parts));
        char *path =
            memory_format("%s/%s-%s.%03lluZ%s%s.out", folder, prefix, stamp, now % 1000, *label ? "-" : "", label);
        if (lstat(path, &status) < 0)
            return path;
        free(path);
    }
}

void files_prune(const char *folder, const char *prefix, u64 count, u64 size)
{
    int directory = safe_path_folder(folder, &(struct error){0});
    struct listing listing = list_files(directory, prefix);
    u64 total = 0;

    for (size_t i = 0; i < listing.count; i++) {
        total += listing.files[i].size;
        if (i > 0 && (i >= count || total > size))
            unlinkat(directory, listing.files[i].name, 0);
    }
    listing_free(&listing);
    io_close(&directory);
}
