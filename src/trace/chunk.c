#include "trace/chunk.h"

#include <string.h>
#include <sys/random.h>
#include <zstd.h>

_Static_assert(sizeof(struct chunk_header) == 88, "the header has no padding");

/* Below -30 zstd is little faster, and no longer finds that a write repeats a read, which halves what goes to disk. */
static const int levels[] = {[CHUNK_SMALL] = 1, [CHUNK_QUICK] = -5, [CHUNK_HASTY] = -30};

void chunk_codec_free(struct chunk_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    *codec = (struct chunk_codec){0};
}

u32 chunk_header_check(const u8 *header, size_t size)
{
    const size_t skipped = offsetof(struct chunk_header, check);
    u32 hash = 2166136261U;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (i >= skipped && i < skipped + sizeof(u32) ? 0 : header[i])) * 16777619U;
    return hash;
}

static void apply_mask(u8 *bytes, size_t length, u64 mask)
{
    for (size_t i = 0; mask && i < length; i++)
        bytes[i] ^= (u8)(mask >> i % 8 * 8);
}

typedef u8 lanes __attribute__((vector_size(16), aligned(1), may_alias));

/* memmem takes as long as compressing does, so it is shown only the blocks where a marker's first two bytes occur. */
static bool has_marker(const u8 *bytes, size_t length)
{
    const size_t block = 8 * sizeof(lanes), reach = block + CHUNK_MARKER_SIZE;
    const u8 *marker = (const u8 *)CHUNK_MARKER;

    for (; length >= reach; bytes += block, length -= block) {
        lanes found = {0};
        u64 halves[2];

#pragma GCC unroll 8
        for (size_t at = 0; at < block; at += sizeof(lanes))
            found |=
                (lanes)((*(const lanes *)(bytes + at) == marker[0]) & (*(const lanes *)(bytes + at + 1) == marker[1]));
        memcpy(halves, &found, sizeof(halves));
        if (halves[0] | halves[1] && memmem(bytes, reach, marker, CHUNK_MARKER_SIZE))
            return true;
    }
    return memmem(bytes, length, marker, CHUNK_MARKER_SIZE) != NULL;
}

/* Returns the mask that it applied to get rid of every marker. */
static u64 hide_markers(u8 *bytes, size_t length)
{
    u64 total = 0;

    for (u64 mask = 1; has_marker(bytes, length); total ^= mask) {
        if (getrandom(&mask, sizeof(mask), GRND_INSECURE) != sizeof(mask))
            mask = mask * 6364136223846793005ULL + 1;
        apply_mask(bytes, length, mask);
    }
    return total;
}

int chunk_seal(struct chunk_codec *codec, const struct chunk *chunk, enum chunk_effort effort, struct buffer *out,
               struct error *error)
{
    struct chunk_header header = chunk->header;
    size_t bound = ZSTD_compressBound(chunk->packed.length);
    u8 *start = (u8 *)buffer_reserve(out, sizeof(header) + bound), *stored = start + sizeof(header);

    if (!codec->compressor && !(codec->compressor = ZSTD_createCCtx()))
        return error_set(error, "out of memory for compression");
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel, levels[effort]);
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(codec->compressor, stored, bound, chunk->packed.data, chunk->packed.length);
    if (ZSTD_isError(size))
        return error_set(error, "cannot compress: %s", ZSTD_getErrorName(size));

    memcpy(header.marker, CHUNK_MARKER, CHUNK_MARKER_SIZE);
    header.version = FORMAT_VERSION;
    header.header_size = sizeof(header);
    header.mask = hide_markers(stored, size);
    header.packed_size = (u32)chunk->packed.length;
    header.stored_size = (u32)size;
    header.check = chunk_header_check((const u8 *)&header, sizeof(header));
    memcpy(start, &header, sizeof(header));
    out->length += sizeof(header) + size;
    return 0;
}

bool chunk_open(struct chunk_codec *codec, const struct chunk_header *header, u8 *stored, u8 *packed)
{
    if (!codec->decompressor && !(codec->decompressor = ZSTD_createDCtx()))
        return false;
    apply_mask(stored, header->stored_size, header->mask);
    size_t size = ZSTD_decompressDCtx(codec->decompressor, packed, header->packed_size, stored, header->stored_size);
    apply_mask(stored, header->stored_size, header->mask);
    return size == header->packed_size;
}
