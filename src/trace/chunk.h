/*
 * A chunk: the unit of a trace file. It is a header and one zstd frame of packed records, and needs no other chunk.
 * The marker never occurs in a chunk's frame, so a reader that has lost its place cannot be led into traced data that
 * looks like one. docs/format.md gives the bytes.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define FORMAT_VERSION 1
#define CHUNK_MARKER "\x89KTRACE\n"
#define CHUNK_MARKER_SIZE 8
#define CHUNK_HEADER_LIMIT 1024
#define CHUNK_PACKED_LIMIT (2 * MIB)
#define CHUNK_STORED_LIMIT (CHUNK_PACKED_LIMIT + 64 * KIB)

enum chunk_flag {
    CHUNK_CHECKPOINT = 1, /* it repeats the recording's description and process state, so a file may start here */
    CHUNK_FINAL = 2,
};

/* Every format version starts with the first four fields. */
struct chunk_header {
    char marker[CHUNK_MARKER_SIZE];
    u16 version;
    u16 header_size;
    u32 check;
    u8 recording[16];
    u64 sequence;
    u64 first_time;
    u64 last_time;
    s64 wall_offset;
    u64 mask;
    u32 flags;
    u32 record_count;
    u32 packed_size;
    u32 stored_size;
};

/* A chunk before compression. The header's marker, version, sizes, mask and check are not yet set. */
struct chunk {
    struct chunk_header header;
    struct buffer packed;
};

enum chunk_effort {
    CHUNK_SMALL,
    CHUNK_QUICK,
    CHUNK_HASTY
};

/* Holds zstd's working memory between chunks. A zeroed one is ready. */
struct chunk_codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
};

void chunk_codec_free(struct chunk_codec *codec);

/* Appends the chunk's bytes, as they go in a file. */
int chunk_seal(struct chunk_codec *codec, const struct chunk *chunk, enum chunk_effort effort, struct buffer *out,
               struct error *error);

/* The right value of `check` for the `size` bytes of a header. */
u32 chunk_header_check(const u8 *header, size_t size);

/* Decompresses the bytes that follow a header into room for its packed_size. Returns false if they are damaged. */
bool chunk_open(struct chunk_codec *codec, const struct chunk_header *header, u8 *stored, u8 *packed);
