/* The captures that move I/O data: a buffer, an array of iovecs, and socket messages. */
#pragma once

#include "record/hooks/blob.h"

#define MESSAGE_TRUNCATE 0x20 /* MSG_TRUNC */
#define ADDRESS_LIMIT 128
#define CAPACITY_UNKNOWN 0xffffffffU

/* A msghdr and the length after it in an mmsghdr are one word a field, in every ABI. */
enum {
    WORD_NAME,
    WORD_NAME_LENGTH,
    WORD_IOV,
    WORD_IOV_COUNT,
    WORD_CONTROL,
    WORD_CONTROL_LENGTH,
    WORD_FLAGS,
    WORD_MOVED
};

static INLINE const struct capture *capture_current(const struct traced *thread)
{
    u64 index = thread->capture;

    return &plan_at(thread->plan)->plan.captures[BOUND(index, PLAN_CAPTURES - 1) ? index : 0];
}

static INLINE bool is_truncating(const struct traced *thread, const struct capture *capture)
{
    return capture->size && argument(thread, capture->size - 1) & MESSAGE_TRUNCATE;
}

static long measure_step(u32 turn, struct loop *loop)
{
    struct traced *thread = loop->thread;

    if (!words_read(thread, thread->blob.vector + 2ULL * turn * word_size(thread), 2))
        return 1;
    thread->blob.left += thread->words[1];
    return 0;
}

/*
 * The data of the current capture, if now is its time: at `address`, which is `count` bytes or `count` iovecs, of which
 * the kernel reported `moved`. That can be more than there is room for, with MSG_TRUNC.
 */
SUBPROGRAM int transfer_data(struct traced *thread, u64 address, u64 count, u64 moved)
{
    struct loop loop = {thread};

    if (!thread)
        return 0;
    const struct capture *capture = capture_current(thread);
    bool offered = settings.offered && capture->type == BLOB_DATA_WRITTEN && capture->method != CAPTURE_MMSGHDR;
    bool truncating = is_truncating(thread, capture);
    struct blob_draft *blob = &thread->blob;

    if (thread->when != (offered ? AT_ENTRY : AT_SUCCESS) ||
        !blob_begin(thread, capture->type, capture->arg, offered ? BLOB_OFFERED : BLOB_AT_EXIT, 0, 0))
        return 0;
    blob->fd = (s32)thread->args[0];
    blob->full = offered ? ~0ULL : truncating && socket_discards(thread, blob->fd) ? 0 : moved;
    if (capture->method == CAPTURE_DATA) {
        blob->address = address;
        blob->left = blob->full = MINIMUM(blob->full, count);
    } else {
        blob->vector = address;
        blob->segments = MINIMUM(count, SEGMENT_LIMIT);
        if (offered || truncating) {
            repeat(blob->segments, measure_step, &loop);
            blob->full = MINIMUM(blob->full, blob->left);
            blob->left = 0;
        }
    }
    blob->budget = MINIMUM(blob->full, blob->segments ? settings.vector_bytes : settings.io_bytes);
    return blob_copy(thread);
}

static INLINE void transfer_segments(struct traced *thread, u8 arg, u8 state, u64 address, u64 count)
{
    u64 size = 2 * count * word_size(thread);

    if (address && count <= SEGMENT_LIMIT)
        blob_bytes(thread, blob_what(BLOB_IOVEC, arg, state), address, size, size);
}

/* An address that the kernel wrote. It reports the whole length even where the caller's buffer held less. */
static INLINE void transfer_address(struct traced *thread, u16 type, u8 arg, u64 address, u32 length)
{
    bool known = thread->capacity != CAPACITY_UNKNOWN;

    blob_bytes(thread, blob_what(type, arg, known ? BLOB_AT_EXIT : BLOB_AT_EXIT | BLOB_FAULT), address, length,
               known ? thread->capacity : 0);
}

/* The parts of one message that go with its header. */
static INLINE int transfer_message_parts(struct traced *thread, u64 address, u32 state)
{
    const struct capture *capture = capture_current(thread);
    bool many = capture->method == CAPTURE_MMSGHDR, received = capture->type == BLOB_DATA_READ;
    u64 size = (many ? 8ULL : 7ULL) * word_size(thread), *words = thread->words;
    u32 name_length = (u32)words[WORD_NAME_LENGTH];

    blob_bytes(thread, blob_what(many ? BLOB_MMSGHDR : BLOB_MSGHDR, capture->arg, state), address, size, size);
    if (received && thread->when != AT_SUCCESS)
        return 0;
    if (words[WORD_NAME] && name_length && received)
        transfer_address(thread, BLOB_SOCKADDR, capture->arg, words[WORD_NAME], name_length);
    else if (words[WORD_NAME] && name_length)
        blob_bytes(thread, blob_what(BLOB_SOCKADDR, capture->arg, state), words[WORD_NAME], name_length, ADDRESS_LIMIT);
    if (words[WORD_CONTROL] && words[WORD_CONTROL_LENGTH])
        blob_bytes(thread, blob_what(BLOB_CONTROL, capture->arg, state), words[WORD_CONTROL],
                   words[WORD_CONTROL_LENGTH], STRUCTURE_LIMIT);
    transfer_segments(thread, capture->arg, state, words[WORD_IOV], words[WORD_IOV_COUNT]);
    return 0;
}

static long message_step(u32 turn, struct loop *loop)
{
    struct traced *thread = loop->thread;
    const struct capture *capture = capture_current(thread);
    bool many = capture->method == CAPTURE_MMSGHDR, received = capture->type == BLOB_DATA_READ;
    u64 address = argument(thread, capture->arg) + 8ULL * turn * word_size(thread), *words = thread->words;
    bool entering = thread->when == AT_ENTRY;

    thread->blob.index = turn;
    if (!words_read(thread, address, many ? 8 : 7)) {
        blob_bytes(thread, blob_what(many ? BLOB_MMSGHDR : BLOB_MSGHDR, capture->arg, entering ? 0 : BLOB_AT_EXIT),
                   address, (many ? 8ULL : 7ULL) * word_size(thread), STRUCTURE_LIMIT);
        return 1;
    }
    /* One capacity serves all the messages: the least, so that no byte is taken for part of an address that is not. */
    if (entering && received && words[WORD_NAME])
        thread->capacity = MINIMUM(thread->capacity, (u32)words[WORD_NAME_LENGTH]);
    if (many ? !entering : entering || received)
        transfer_message_parts(thread, address, entering ? 0 : BLOB_AT_EXIT);
    transfer_data(thread, words[WORD_IOV], words[WORD_IOV_COUNT], many ? (u32)words[WORD_MOVED] : (u64)thread->result);
    return 0;
}

static INLINE void transfer_messages(struct traced *thread, const struct capture *capture)
{
    struct loop loop = {thread};
    bool many = capture->method == CAPTURE_MMSGHDR, received = capture->type == BLOB_DATA_READ;
    u64 count = 1;

    if (thread->when == AT_SUCCESS)
        count = many ? (u64)thread->result : 1;
    else if (thread->when == AT_ENTRY)
        count = !many ? 1 : received ? (u32)argument(thread, capture->arg + 1) : 0;
    else
        count = many && !received; /* where the message that failed was going */
    if (argument(thread, capture->arg))
        repeat(MINIMUM(count, SEGMENT_LIMIT), message_step, &loop);
    thread->blob.index = 0;
}
