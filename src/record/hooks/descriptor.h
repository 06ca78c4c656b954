/* What a pipe or socket is, which its calls do not tell: its inode, and the ends that the kernel chose. */
#pragma once

#include "abi/values.h"
#include "record/hooks/blob.h"

#ifdef __bpf__
#include "record/hooks/real_path.bpf.h"
#else
#include "record/hooks/real_path.h"
#endif

SUBPROGRAM int descriptor_emit(struct traced *thread, u32 fd)
{
    struct ring_writer writer;

    if (!thread || !ring_resume(&writer, thread->claim) ||
        !blob_begin(thread, BLOB_DESCRIPTOR, NO_ARG, BLOB_AT_EXIT, sizeof(struct blob_descriptor), 0))
        return 0;
    thread->blob.fd = (s32)fd;
    struct record_blob *fragment = fragment_start(&writer, thread, sizeof(struct blob_descriptor));
    if (!fragment)
        return 0;
    struct blob_descriptor *descriptor = (struct blob_descriptor *)(fragment + 1);
    *descriptor = (struct blob_descriptor){0};
    descriptor_read(thread, fd, descriptor);
    fragment->state = BLOB_AT_EXIT;
    fragment_commit(&writer, thread, fragment, sizeof(*descriptor));
    return 0;
}

/* A connect that is still in progress has its ends too. */
static INLINE void capture_descriptors(struct traced *thread, const struct capture *capture, u64 value)
{
    const s64 in_progress = -115;
    u32 fds[2] = {capture->arg == NO_ARG ? (u32)thread->result : (u32)value};

    if (thread->when != AT_SUCCESS && thread->result != in_progress)
        return;
    if (capture->type == BLOB_REAL_PATH) {
        if (thread->when == AT_SUCCESS)
            real_path_emit(thread, capture->size ? (s32)fds[0] : ABI_AT_FDCWD);
        return;
    }
    if (capture->size == 2 && memory_read(thread, fds, sizeof(fds), value) < 0)
        return;
    descriptor_emit(thread, fds[0]);
    if (capture->size == 2)
        descriptor_emit(thread, fds[1]);
}
