/* Finds the intact chunks in a stream of bytes, and says what lies between them. Time is linear in the stream. */
#pragma once

#include "trace/chunk.h"

struct scanner {
    int fd;
    bool can_block; /* a pipe, socket or terminal */
    bool may_grow;  /* the end of the file is not the end of the stream */
    bool announced; /* SCAN_IDLE was returned, so the next read may block */
    u8 *window;
    size_t window_size, packed_room; /* they grow to fit the largest chunk */
    size_t start, end;               /* of the unread bytes in the window */
    u64 offset;                      /* of `start` in the stream */
    struct chunk_codec codec;

    /* After SCAN_CHUNK. */
    struct chunk_header header;
    u64 chunk_offset;
    u8 *packed;

    /* The bytes passed over on the way, if `cause` is not empty. The caller empties it. */
    u64 skipped_offset;
    char cause[160];
};

enum scan {
    SCAN_CHUNK,
    SCAN_IDLE, /* the next read would block, or a file that may grow has ended */
    SCAN_END,
};

/* The scanner owns `fd`. */
void scanner_init(struct scanner *scanner, int fd);
void scanner_free(struct scanner *scanner);

/* Goes on with another file, from its start. */
void scanner_switch(struct scanner *scanner, int fd);

enum scan scanner_next(struct scanner *scanner);
