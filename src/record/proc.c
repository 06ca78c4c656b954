#include "record/proc.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILE_LIMIT (256 * MIB)

struct proc_path {
    char text[96];
};

static struct proc_path path_of(u32 id, const char *name)
{
    struct proc_path path;

    snprintf(path.text, sizeof(path.text), "/proc/%u/%s", id, name);
    return path;
}

bool proc_is_ours(void)
{
    struct buffer text = {0};
    char *rest = NULL;
    bool ours = buffer_read_file(&text, "/proc/self/status", MIB) == 0 &&
                strtol(proc_field(&text, "NSpid"), &rest, 10) == getpid() && *rest == '\n';

    buffer_free(&text);
    return ours;
}

int proc_read(struct buffer *out, u32 id, const char *name)
{
    struct proc_path path = path_of(id, name);

    out->length = 0;
    return buffer_read_file(out, path.text, FILE_LIMIT);
}

int proc_read_link(struct buffer *out, u32 id, const char *name)
{
    struct proc_path path = path_of(id, name);

    out->length = 0;
    ssize_t length = readlink(path.text, buffer_reserve(out, PATH_MAX), PATH_MAX);
    out->length = MAXIMUM(length, 0);
    return length < 0 ? -1 : 0;
}

const char *proc_field(struct buffer *text, const char *key)
{
    size_t length = strlen(key);

    for (const char *line = buffer_string(text); *line; line = strchrnul(line, '\n'), line += *line != '\0')
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    return "";
}

u64 proc_stat_field(struct buffer *text, int field)
{
    const char *at = strrchr(buffer_string(text), ')'); /* the command's name may hold anything */

    for (int number = 2; at && number < field; number++)
        at = strchr(at + 1, ' ');
    return !at ? 0 : field == 3 ? (u8)at[1] : strtoull(at + 1, NULL, 10);
}

DIR *proc_list(u32 id, const char *name)
{
    struct proc_path path = path_of(id, name ? name : "");

    return opendir(name ? path.text : "/proc");
}

bool proc_next(DIR *folder, u32 *number)
{
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (isdigit((u8)entry->d_name[0])) {
            *number = (u32)strtoul(entry->d_name, NULL, 10);
            return true;
        }
    }
    closedir(folder);
    return false;
}

int proc_open_pidfd(u32 pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

u32 proc_id_of_pidfd(int pidfd)
{
    struct buffer text = {0};
    char path[64];

    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
    long id = buffer_read_file(&text, path, 64 * KIB) == 0 ? strtol(proc_field(&text, "Pid"), NULL, 10) : 0;
    buffer_free(&text);
    return id > 0 ? (u32)id : 0;
}
