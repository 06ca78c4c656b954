/*
 * A path is walked one name at a time, each opened from the descriptor of the last, so nothing that has been checked
 * can be swapped before it is used. The kernel's fs.protected_symlinks is not enough: it covers only sticky folders.
 */
#include "base/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"

#define LINK_LIMIT 40 /* the kernel's */
#define UNMAPPED_UID 65534
#define FIRST_USER_NAMESPACE 0xeffffffdU /* its inode */
#define HARD_LINK "is a hard link, in a folder that another user can write"
#define AS_FOLDER (O_PATH | O_DIRECTORY | O_CLOEXEC)

struct walk {
    int folder;     /* where it has got to */
    char *path;     /* holds `rest` */
    char *rest;     /* what is still to be walked, or NULL after the last name */
    unsigned links; /* how many it has followed */
    struct error *error;
};

/* In a user namespace, what belongs to the machine's root shows as nobody's: /proc/self does, on the way to
 * /dev/stdout. */
static bool may_be_outer_root(uid_t uid)
{
    struct stat namespace;

    return uid == UNMAPPED_UID && stat("/proc/self/ns/user", &namespace) == 0 &&
           namespace.st_ino != FIRST_USER_NAMESPACE;
}

static bool is_stranger(uid_t uid)
{
    const char *invoker = getuid() == 0 ? getenv("SUDO_UID") : NULL;

    return geteuid() == 0 && uid != 0 && !(invoker && strtoul(invoker, NULL, 10) == uid) && !may_be_outer_root(uid);
}

static int fail(struct error *error, int number)
{
    error_set(error, "%s", strerror(number));
    errno = error->number = number;
    return -1;
}

static int refuse(struct error *error, const char *name, const char *reason)
{
    error_set(error, "%s %s", name, reason);
    errno = error->number = EACCES;
    return -1;
}

static long file_system_of(int fd)
{
    struct statfs status;

    return fstatfs(fd, &status) == 0 ? (long)status.f_type : 0;
}

/* Whether root is writing where a stranger may write too. */
static bool is_shared(int folder)
{
    struct stat status;

    return geteuid() == 0 &&
           (fstat(folder, &status) < 0 || is_stranger(status.st_uid) || status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Where root is squashed, as over NFS, or a mount gives all files one owner, root's own files look like a stranger's.
 */
static bool hides_owners(int folder)
{
    switch (file_system_of(folder)) {
    case NFS_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case V9FS_MAGIC:
    case FUSE_SUPER_MAGIC:
    case MSDOS_SUPER_MAGIC:
    case EXFAT_SUPER_MAGIC:
        return true;
    default:
        return false;
    }
}

static int check_file(int folder, const char *name, const struct stat *file, struct error *error)
{
    if (!(S_ISREG(file->st_mode) || S_ISFIFO(file->st_mode)) || !is_shared(folder))
        return 0;
    if (is_stranger(file->st_uid) && !hides_owners(folder))
        return refuse(error, name, "belongs to another user; remove it, or name another file");
    return file->st_nlink > 1 ? refuse(error, name, HARD_LINK) : 0;
}

int safe_path_check(int folder, const char *name, int fd, struct error *error)
{
    struct stat opened, named;

    if (fstat(fd, &opened) < 0 || fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return fail(error, errno);
    if (opened.st_dev != named.st_dev || opened.st_ino != named.st_ino)
        return refuse(error, name, "changed while it was being opened");
    return check_file(folder, name, &opened, error) < 0 ? -1 : check_file(folder, name, &named, error);
}

static int enter(struct walk *walk, int folder)
{
    if (folder < 0)
        return fail(walk->error, errno);
    io_close(&walk->folder);
    walk->folder = folder;
    return 0;
}

/* Puts `path` before what is still to be walked. */
static int divert(struct walk *walk, const char *path)
{
    char *joined = walk->rest ? memory_format("%s/%s", path, walk->rest) : memory_string(path);

    free(walk->path);
    walk->path = walk->rest = joined;
    return *path == '/' ? enter(walk, open("/", AS_FOLDER)) : 0;
}

enum link_kind {
    LINK_REFUSED = -1,
    LINK_NONE,
    LINK_FOLLOWED,
    LINK_FOR_KERNEL
};

/* A link of /proc, such as the one behind /dev/stdout, leads to an object and not to a path, so the kernel follows it.
 */
static enum link_kind follow(struct walk *walk, const char *name)
{
    int link = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    enum link_kind kind = LINK_REFUSED;
    char target[PATH_MAX] = {0};
    struct stat status;

    if (link < 0 || fstat(link, &status) < 0 || !S_ISLNK(status.st_mode))
        kind = LINK_NONE;
    else if (is_stranger(status.st_uid))
        refuse(walk->error, name, "is another user's symbolic link, which root does not follow");
    else if (++walk->links > LINK_LIMIT)
        fail(walk->error, ELOOP);
    else if (file_system_of(link) == PROC_SUPER_MAGIC)
        kind = LINK_FOR_KERNEL;
    else if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
        fail(walk->error, errno);
    else if (status.st_nlink > 1 && is_shared(walk->folder))
        refuse(walk->error, name, HARD_LINK);
    else if (divert(walk, target) == 0)
        kind = LINK_FOLLOWED;
    io_close(&link);
    return kind;
}

/* Goes into the folder `name`, first making it with `mode` unless that is 0. */
static int descend(struct walk *walk, const char *name, mode_t mode)
{
    enum link_kind kind = !*name ? LINK_FOLLOWED : geteuid() == 0 ? follow(walk, name) : LINK_FOR_KERNEL;

    if (kind == LINK_REFUSED || kind == LINK_FOLLOWED)
        return kind == LINK_REFUSED ? -1 : 0;
    int flags = AS_FOLDER | (kind == LINK_FOR_KERNEL ? 0 : O_NOFOLLOW), folder = openat(walk->folder, name, flags);
    if (folder < 0 && errno == ENOENT && mode && (mkdirat(walk->folder, name, mode) == 0 || errno == EEXIST))
        folder = openat(walk->folder, name, flags);
    return enter(walk, folder);
}

static int begin(struct walk *walk, const char *path, struct error *error)
{
    *walk = (struct walk){.folder = -1, .error = error};
    if (!*path)
        return fail(error, ENOENT);
    return *path != '/' && enter(walk, open(".", AS_FOLDER)) < 0 ? -1 : divert(walk, path);
}

static int finish(struct walk *walk, int result)
{
    io_close(&walk->folder);
    free(walk->path);
    if (result < 0)
        errno = walk->error->number;
    return result;
}

static int open_folder(const char *path, mode_t mode, mode_t parents_mode, struct error *error)
{
    struct walk walk;
    int result = begin(&walk, path, error);

    while (result == 0 && walk.rest) {
        const char *name = strsep(&walk.rest, "/");
        bool last = !walk.rest || !walk.rest[strspn(walk.rest, "/")];

        result = descend(&walk, name, last ? mode : parents_mode);
    }
    if (result == 0) {
        result = walk.folder;
        walk.folder = -1;
    }
    return finish(&walk, result);
}

int safe_path_folder(const char *path, struct error *error)
{
    return open_folder(path, 0, 0, error);
}

int safe_path_make_folder(const char *path, bool parents, struct error *error)
{
    return open_folder(path, 0700, parents ? 0755 : 0, error);
}

/* It is checked before as well as after, because opening a FIFO waits. It is emptied only once it has passed. */
int safe_path_open_in(int folder, const char *name, int flags, mode_t mode, struct error *error)
{
    struct stat status;
    bool exists = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;

    if (exists && check_file(folder, name, &status, error) < 0)
        return -1;
    int fd = openat(folder, name, (flags & ~O_TRUNC) | O_NOFOLLOW, mode);
    if (fd < 0)
        return fail(error, errno);
    int result = safe_path_check(folder, name, fd, error);
    if (result == 0 && flags & O_TRUNC && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && ftruncate(fd, 0) < 0)
        result = fail(error, errno);
    if (result < 0)
        io_close(&fd);
    return fd;
}

static int open_plainly(int folder, const char *path, int flags, mode_t mode, struct error *error)
{
    int fd = openat(folder, path, flags, mode);

    return fd < 0 ? fail(error, errno) : fd;
}

int safe_path_open(const char *path, int flags, mode_t mode, struct error *error)
{
    struct walk walk;

    if (geteuid() != 0)
        return open_plainly(AT_FDCWD, path, flags, mode, error);
    for (int result = begin(&walk, path, error); result == 0;) {
        const char *name = strsep(&walk.rest, "/");

        if (walk.rest) {
            result = descend(&walk, name, 0);
            continue;
        }
        enum link_kind kind = flags & O_NOFOLLOW ? LINK_NONE : follow(&walk, name);
        if (kind == LINK_NONE)
            return finish(&walk, safe_path_open_in(walk.folder, *name ? name : ".", flags, mode, error));
        if (kind == LINK_FOR_KERNEL)
            return finish(&walk, open_plainly(walk.folder, name, flags, mode, error));
        result = kind == LINK_REFUSED ? -1 : 0;
    }
    return finish(&walk, -1);
}
