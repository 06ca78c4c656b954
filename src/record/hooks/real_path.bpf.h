/* The path of an open file, from the kernel's own tree. bpf_d_path is not allowed in a tracepoint. */
#pragma once

#include "record/hooks/blob.h"

#define NAME_SIZE 256
#define DEPTH_LIMIT 512

/* Where the walk keeps its state, in thread->words. */
enum {
    WALK_DENTRY,
    WALK_MOUNT,
    WALK_ROOT_DENTRY,
    WALK_ROOT_MOUNT
};

SUBPROGRAM int real_path_add_name(struct traced *thread, u64 name)
{
    struct ring_writer writer;

    if (!thread || !ring_resume(&writer, thread->claim))
        return false;
    struct record_blob *fragment = fragment_start(&writer, thread, NAME_SIZE);
    if (!fragment)
        return false;
    long size = bpf_probe_read_kernel_str(fragment + 1, NAME_SIZE, (void *)name);
    if (size <= 0 || size > NAME_SIZE) {
        fragment_fault(thread);
        return false;
    }
    fragment_commit(&writer, thread, fragment, size);
    fragment->full = thread->blob.full = thread->blob.offset;
    return true;
}

/* The blob stays marked as cut unless the walk reaches a root. */
static long real_path_step(u32 turn, struct loop *loop)
{
    struct traced *thread = loop->thread;
    u64 *walk = thread->words;
    struct dentry *dentry = (struct dentry *)walk[WALK_DENTRY];
    struct vfsmount *mounted = (struct vfsmount *)walk[WALK_MOUNT];
    u64 offset = bpf_core_field_offset(struct mount, mnt);
    struct mount *mount = (struct mount *)(walk[WALK_MOUNT] - offset);
    struct mount *above = BPF_CORE_READ(mount, mnt_parent);
    bool at_top = dentry == BPF_CORE_READ(mounted, mnt_root);

    if (walk[WALK_DENTRY] == walk[WALK_ROOT_DENTRY] && walk[WALK_MOUNT] == walk[WALK_ROOT_MOUNT]) {
        thread->blob.state &= ~BLOB_CUT;
        return 1;
    }
    if (at_top) {
        walk[WALK_DENTRY] = (u64)BPF_CORE_READ(mount, mnt_mountpoint);
        walk[WALK_MOUNT] = (u64)above + offset;
        return above == mount;
    }
    walk[WALK_DENTRY] = (u64)BPF_CORE_READ(dentry, d_parent);
    return walk[WALK_DENTRY] == (u64)dentry || !real_path_add_name(thread, (u64)BPF_CORE_READ(dentry, d_name.name));
}

SUBPROGRAM int real_path_emit(struct traced *thread, int fd)
{
    struct loop loop = {thread};

    if (!thread || !blob_begin(thread, BLOB_REAL_PATH, NO_ARG, BLOB_AT_EXIT | BLOB_CUT, 0, 0))
        return 0;
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fs_struct *fs = BPF_CORE_READ(task, fs);
    struct file *file = file_at(fd);
    struct path *path = fd == ABI_AT_FDCWD ? &fs->pwd : &file->f_path;

    thread->blob.fd = fd;
    thread->words[WALK_DENTRY] = (u64)BPF_CORE_READ(path, dentry);
    thread->words[WALK_MOUNT] = (u64)BPF_CORE_READ(path, mnt);
    thread->words[WALK_ROOT_DENTRY] = (u64)BPF_CORE_READ(fs, root.dentry);
    thread->words[WALK_ROOT_MOUNT] = (u64)BPF_CORE_READ(fs, root.mnt);
    repeat(DEPTH_LIMIT, real_path_step, &loop);
    return blob_end(thread);
}
