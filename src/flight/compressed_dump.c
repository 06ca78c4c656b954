/* libkdumpfile believes a dump's headers, and a damaged one can crash it. So it runs in a child. */
#include "flight/compressed_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <libkdumpfile/kdumpfile.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "flight/page.h"

/* What each page takes of the file at least, which bounds the work that a bitmap can ask for. */
#define DESCRIPTOR_SIZE 24

/* The dump's own pages may be larger than the recorder's. */
static int copy_pages(kdump_ctx_t *dump, u64 limit, int out, const char *path, struct error *damage)
{
    kdump_attr_t bitmap;
    kdump_num_t size = 0;
    struct flight_page page;
    u64 unread = 0;

    if (kdump_get_attr(dump, KDUMP_ATTR_FILE_PAGEMAP, &bitmap) != KDUMP_OK ||
        kdump_get_number_attr(dump, KDUMP_ATTR_PAGE_SIZE, &size) != KDUMP_OK || size > 256 * KIB)
        return error_set(damage, "%s is cut short or damaged: it does not say which pages it holds", path);
    for (kdump_addr_t frame = 0; limit-- && kdump_bmp_find_set(bitmap.val.bitmap, &frame) == KDUMP_OK; frame++) {
        for (u64 offset = 0; offset < size; offset += sizeof(page)) {
            if (kdump_read(dump, KDUMP_MACHPHYSADDR, frame * size + offset, &page, &(size_t){sizeof(page)}) != KDUMP_OK)
                unread++;
            else if (page.header.magic == FLIGHT_PAGE_MAGIC && io_write_all(out, &page, sizeof(page)) < 0)
                return error_system(damage, "cannot keep the pages of %s in a temporary file", path);
        }
    }
    return unread ? error_set(damage, "%s is cut short or damaged: %llu of its pages cannot be read", path, unread) : 0;
}

static _Noreturn void run_child(int fd, int out, const char *path, struct error *damage)
{
    kdump_ctx_t *dump = kdump_new();

    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!dump)
        _exit(1);
    kdump_set_number_attr(dump, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER);
    if (kdump_open_fd(dump, fd) != KDUMP_OK)
        error_set(damage, "%s is cut short or damaged: %s", path, kdump_get_err(dump));
    else
        copy_pages(dump, lseek(fd, 0, SEEK_END) / DESCRIPTOR_SIZE, out, path, damage);
    _exit(0);
}

int compressed_dump_extract(int fd, const char *path, struct error *damage, struct error *error)
{
    struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    FILE *file = shared == MAP_FAILED ? NULL : tmpfile();
    int out = file ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 3) : -1, status = 0;
    pid_t child = out < 0 ? -1 : fork();

    if (child == 0)
        run_child(fd, out, path, shared);
    if (child < 0) {
        error_system(error, "cannot unpack %s into a temporary file", path);
        io_close(&out);
    } else {
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
        *damage = *shared;
        if (status != 0)
            error_set(damage, "%s is cut short or damaged: libkdumpfile failed on it", path);
    }
    if (file)
        fclose(file);
    if (shared != MAP_FAILED)
        munmap(shared, sizeof(*shared));
    return out;
}
