/* What descriptors refer to, as far as a trace tells, and the tables that hold them. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

/* So that a chain of relative opens cannot grow without bound. */
#define FILE_NAME_LIMIT (16 * KIB)

enum file_kind {
    FILE_PATH,
    FILE_PIPE,
    FILE_SOCKET,
    FILE_OTHER,   /* "anon_inode:[eventfd]" and the like */
    FILE_UNKNOWN, /* received from a sender that the trace has not shown; its name is empty */
};

/* One open file. Every descriptor that was duplicated or inherited from the same one shares it. */
struct file {
    u32 references;
    enum file_kind kind;
    char *name;  /* as /proc/PID/fd would give it; a path is relative only if its directory was not known */
    u32 solid;   /* of a path: see decode/path.h */
    u64 flags;   /* that it was opened with */
    u64 renames; /* see decode/renames.h */
    u64 inode;   /* of a pipe or socket; 0 if unknown */

    /* Of a socket. The ends are NULL until they are known: "127.0.0.1:80", "[::1]:80", "/run/x", "@abstract". */
    int family, type, protocol;
    char *local, *peer;
    char *description; /* from the recorder, when it found the socket open */
    bool listening;
    struct passage *in, *out;

    /* The consumer's own; zero in a new file. A rename clears `context`. */
    void *context;
    u64 mark;
};

struct file *file_new(enum file_kind kind, const char *name, size_t length);

/* Both accept NULL. */
struct file *file_hold(struct file *file);
void file_release(struct file *file);

/* Appends the name; with `detail`, a socket's protocol and ends: "TCP:[127.0.0.1:4000->127.0.0.1:80]". Not escaped. */
void file_describe(struct buffer *out, const struct file *file, bool detail);

/* The descriptors on their way through a Unix socket, in one direction. */
struct passage *passage_new(void);
struct passage *passage_hold(struct passage *passage);
void passage_release(struct passage *passage);

/* Gives the inode of the socket that it leads to, by which the other end names its peer. */
void passage_set_reader(struct passage *passage, u64 inode);

/* Records that `file`, NULL if unknown, was sent. */
void passage_send(struct passage *passage, const struct file *file);

/* A new reference to the next file sent. If the trace has yet to show that, it is FILE_UNKNOWN until it does. */
struct file *passage_receive(struct passage *passage);

struct descriptor {
    struct file *file;
    bool close_on_exec;
};

struct descriptor_table {
    u32 references;
    struct map entries; /* number to struct descriptor */
    u64 renames;        /* as a file's, when they all last caught up */
};

struct working_directory {
    u32 references;
    struct file *file;
};

/* A thread's descriptors and working directory, either of which it may share. A zeroed one has neither yet. */
struct file_context {
    struct descriptor_table *table;
    struct working_directory *directory;
};

/* Replaces `to`, which may be `from`, with a context that shares or copies each half of `from`. */
void file_context_derive(struct file_context *to, struct file_context *from, bool share_table, bool share_directory);
void file_context_free(struct file_context *context);

/* Forgets what it holds, for everyone who shares it. */
void file_context_forget(struct file_context *context);

struct descriptor *file_context_descriptor(const struct file_context *context, s64 fd);

/* What the descriptor refers to, and for AT_FDCWD the working directory; NULL if that is not known. */
struct file *file_context_find(const struct file_context *context, s64 fd);

/* Each takes over a reference to `file`, which may be NULL for one that is closed or not known. */
void file_context_set(struct file_context *context, s64 fd, struct file *file, bool close_on_exec);
void file_context_set_directory(struct file_context *context, struct file *file);

enum range_action {
    RANGE_CLOSE,
    RANGE_MARK,         /* close on exec */
    RANGE_CLOSE_MARKED, /* as exec does */
};

void file_context_change_range(struct file_context *context, u32 first, u32 last, enum range_action action);
