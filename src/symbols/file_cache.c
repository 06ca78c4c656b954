#include "symbols/file_cache.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "symbols/elf_file.h"
#include "symbols/root.h"

#define DELETED " (deleted)"

struct identity {
    u64 device, inode;
};

static bool identify_root(int folder, const char *path, struct identity *identity)
{
    struct statx status;

    if (statx(folder, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0)
        return false;
    *identity = (struct identity){status.stx_mnt_id, status.stx_ino};
    return true;
}

int file_cache_root(struct file_cache *cache, pid_t pid)
{
    int fd = root_of_process(pid);
    struct identity theirs, ours;

    if (fd < 0 || !identify_root(fd, "", &theirs) || !identify_root(AT_FDCWD, "/", &ours) ||
        memcmp(&theirs, &ours, sizeof(ours)) == 0) {
        io_close(&fd);
        return ROOT_OWN;
    }
    int *root = map_find(&cache->roots, &theirs, sizeof(theirs));

    if (root) {
        close(fd);
        return *root;
    }
    *(int *)map_obtain(&cache->roots, &theirs, sizeof(theirs), sizeof(fd)) = fd;
    return fd;
}

/* Every 64-bit process has the same vDSO as this one. Its section headers are its last part. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd >= 0 && io_write_all(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
        io_close(&fd);
    return fd;
}

/* Devices are not compared: on overlayfs and btrfs, stat() and the mapping name different ones. */
static int keep_if_same(int fd, const struct mapped_range *range)
{
    struct stat status;

    if (fd >= 0 && range->inode && (fstat(fd, &status) < 0 || status.st_ino != range->inode)) {
        io_close(&fd);
        errno = ESTALE;
    }
    return fd;
}

/* map_files has the very file, even a deleted one, but only while it is mapped and only for CAP_SYS_ADMIN. */
static int open_mapped(pid_t pid, const struct mapped_range *range, const char *path, int root)
{
    char link[96], target[PATH_MAX];

    snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx", pid, range->start, range->end);
    int fd = root_open(ROOT_OWN, link);
    ssize_t length = fd < 0 ? -1 : readlink(link, target, sizeof(target));

    if (length != (ssize_t)strlen(range->path) || memcmp(target, range->path, length) != 0)
        fd = range->inode ? keep_if_same(fd, range) : (io_close(&fd), -1);
    if (fd < 0 && root != ROOT_OWN)
        fd = keep_if_same(root_open(root, path), range);
    /* The path of a process in a chroot is given from outside it. */
    if (fd < 0 && (root == ROOT_OWN || range->inode))
        fd = keep_if_same(root_open(ROOT_OWN, path), range);
    return fd;
}

/* Takes the descriptor. */
static struct elf_file *keep(struct file_cache *cache, struct identity identity, int fd, const char *path, int root)
{
    struct elf_file **file = map_obtain(&cache->files, &identity, sizeof(identity), sizeof(*file));

    if (*file)
        close(fd);
    else
        *file = elf_file_new(fd, path, root);
    return *file;
}

struct elf_file *file_cache_obtain(struct file_cache *cache, pid_t pid, const struct mapped_range *range)
{
    bool is_vdso = strcmp(range->path, "[vdso]") == 0 && range->start >> 32;
    struct identity identity = {is_vdso ? 0 : range->device, is_vdso ? 0 : range->inode};
    struct elf_file **file = is_vdso || range->inode ? map_find(&cache->files, &identity, sizeof(identity)) : NULL;
    size_t length = strlen(range->path);
    char path[PATH_MAX];
    struct stat status;

    if (file)
        return *file;
    errno = ENOENT;
    if (!is_vdso && (range->path[0] != '/' || range->path[1] == '/'))
        return NULL;
    if (length > strlen(DELETED) && strcmp(range->path + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    snprintf(path, sizeof(path), "%.*s", (int)length, range->path);
    int root = is_vdso ? ROOT_OWN : file_cache_root(cache, pid);
    int fd = is_vdso ? copy_vdso() : open_mapped(pid, range, path, root);

    if (fd < 0)
        return NULL;
    if (!is_vdso && !range->inode && fstat(fd, &status) == 0)
        identity = (struct identity){status.st_dev, status.st_ino};
    return keep(cache, identity, fd, path, root);
}

/* It goes by the name that it would have when mapped, which is that of the end of any links. */
struct elf_file *file_cache_open(struct file_cache *cache, pid_t pid, const char *path)
{
    int root = path[0] == '/' ? file_cache_root(cache, pid) : ROOT_OWN, fd = root_open(root, path);
    char link[64], real[PATH_MAX] = "";
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0) {
        io_close(&fd);
        return NULL;
    }
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return keep(cache, (struct identity){status.st_dev, status.st_ino}, fd,
                readlink(link, real, sizeof(real) - 1) > 0 ? real : path, root);
}

void file_cache_free(struct file_cache *cache)
{
    MAP_EACH(&cache->files, struct elf_file *, file)
        elf_file_free(*file);
    MAP_EACH(&cache->roots, int, root)
        close(*root);
    map_free(&cache->files);
    map_free(&cache->roots);
}
