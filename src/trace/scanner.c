#include "trace/scanner.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "trace/pack.h"

#define FIRST_WINDOW_SIZE (64 * KIB)
#define READ_SIZE (256 * KIB)
#define HEADER_PREFIX offsetof(struct chunk_header, recording)

enum fill {
    FILL_DONE,
    FILL_IDLE,
    FILL_ENDED
};

void scanner_switch(struct scanner *scanner, int fd)
{
    struct stat status;

    io_close(&scanner->fd);
    scanner->fd = fd;
    scanner->can_block = fstat(fd, &status) == 0 && !S_ISREG(status.st_mode);
    scanner->start = scanner->end = scanner->offset = 0;
}

void scanner_init(struct scanner *scanner, int fd)
{
    *scanner = (struct scanner){.fd = -1, .window = memory_new(FIRST_WINDOW_SIZE), .window_size = FIRST_WINDOW_SIZE};
    scanner_switch(scanner, fd);
}

void scanner_free(struct scanner *scanner)
{
    io_close(&scanner->fd);
    chunk_codec_free(&scanner->codec);
    free(scanner->window);
    free(scanner->packed);
}

/* Keeps the first cause of a run of bad bytes. */
PRINTF_LIKE(2, 3) static void blame(struct scanner *scanner, const char *format, ...)
{
    va_list arguments;

    if (scanner->cause[0])
        return;
    scanner->skipped_offset = scanner->offset;
    va_start(arguments, format);
    vsnprintf(scanner->cause, sizeof(scanner->cause), format, arguments);
    va_end(arguments);
}

static void advance(struct scanner *scanner, size_t count)
{
    scanner->start += count;
    scanner->offset += count;
}

/* Reads until the window holds `count` unread bytes. */
static enum fill fill(struct scanner *scanner, size_t count)
{
    /* With twice the room, moving the unread bytes to the front takes linear time in all. */
    if (scanner->window_size < 2 * count) {
        scanner->window_size = MAXIMUM(2 * count, 2 * scanner->window_size);
        scanner->window = memory_resize(scanner->window, scanner->window_size, 1);
    }
    while (scanner->end - scanner->start < count) {
        struct pollfd input = {.fd = scanner->fd, .events = POLLIN};

        if (scanner->start + count > scanner->window_size || scanner->start == scanner->end) {
            memmove(scanner->window, scanner->window + scanner->start, scanner->end - scanner->start);
            scanner->end -= scanner->start;
            scanner->start = 0;
        }
        if (scanner->fd < 0)
            return FILL_ENDED;
        if (scanner->can_block && poll(&input, 1, scanner->announced ? -1 : 0) == 0) {
            scanner->announced = true;
            return FILL_IDLE;
        }
        ssize_t got =
            read(scanner->fd, scanner->window + scanner->end, MINIMUM(READ_SIZE, scanner->window_size - scanner->end));
        if (got < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (got == 0 && scanner->may_grow && !scanner->can_block)
            return FILL_IDLE;
        if (got < 0)
            blame(scanner, "cannot read: %s", strerror(errno));
        if (got <= 0)
            io_close(&scanner->fd);
        scanner->announced = false;
        scanner->end += MAXIMUM(got, 0);
    }
    return FILL_DONE;
}

/* The offset in the unread bytes of the first marker that lies between `from`, which is not 0, and `to`; or 0. */
static size_t next_marker(const struct scanner *scanner, size_t from, size_t to)
{
    const u8 *start = scanner->window + scanner->start;
    const u8 *found = memmem(start + from, to - from, CHUNK_MARKER, CHUNK_MARKER_SIZE);

    return found ? (size_t)(found - start) : 0;
}

/* Moves to the next marker, or so far that only the start of one can be left. */
static void skip_ahead(struct scanner *scanner)
{
    size_t held = scanner->end - scanner->start, distance = next_marker(scanner, 1, held);

    advance(scanner, distance ? distance : held > CHUNK_MARKER_SIZE ? held - CHUNK_MARKER_SIZE + 1 : 1);
}

static bool starts_like_marker(const struct scanner *scanner)
{
    size_t held = scanner->end - scanner->start;

    return memcmp(scanner->window + scanner->start, CHUNK_MARKER, MINIMUM(held, (size_t)CHUNK_MARKER_SIZE)) == 0;
}

/* Sets *valid if a sound header of this format is at the start of the window. */
static enum fill read_header(struct scanner *scanner, bool *valid)
{
    struct chunk_header *header = &scanner->header;
    enum fill filled = fill(scanner, HEADER_PREFIX);

    if (!starts_like_marker(scanner)) {
        blame(scanner, scanner->offset ? "no chunk starts here" : "not a trace file");
        return FILL_DONE;
    }
    if (filled != FILL_DONE)
        return filled;
    memcpy(header, scanner->window + scanner->start, HEADER_PREFIX);
    bool sized = header->header_size >= HEADER_PREFIX && header->header_size <= CHUNK_HEADER_LIMIT;
    if (sized && (filled = fill(scanner, header->header_size)) != FILL_DONE)
        return filled;

    const u8 *bytes = scanner->window + scanner->start;
    bool sound = sized && header->check == chunk_header_check(bytes, header->header_size);
    if (sound && header->version > FORMAT_VERSION) {
        blame(scanner, "format version %u is newer than this program, which reads version %u: upgrade it",
              header->version, FORMAT_VERSION);
    } else if (sound && header->header_size >= sizeof(*header)) {
        memcpy(header, bytes, sizeof(*header));
        *valid = header->packed_size <= CHUNK_PACKED_LIMIT && header->stored_size <= CHUNK_STORED_LIMIT;
    }
    if (!*valid)
        blame(scanner, "damaged chunk header");
    return FILL_DONE;
}

static u8 *make_room_for_records(struct scanner *scanner)
{
    size_t needed = scanner->header.packed_size + PACK_READ_AHEAD;

    if (scanner->packed_room < needed) {
        free(scanner->packed);
        scanner->packed_room = MAXIMUM(needed, 2 * scanner->packed_room);
        scanner->packed = memory_new(scanner->packed_room);
    }
    return scanner->packed;
}

/* Sets *intact if the chunk at the start of the window is whole, and takes it. */
static enum fill read_chunk(struct scanner *scanner, bool *intact)
{
    bool valid = false;
    enum fill filled = read_header(scanner, &valid);

    if (!valid)
        return filled;
    size_t size = scanner->header.header_size + scanner->header.stored_size;
    filled = fill(scanner, size);
    /* A marker inside means that this chunk was cut, and another written after it. The header has its check. */
    if (next_marker(scanner, scanner->header.header_size,
                    MINIMUM(size + CHUNK_MARKER_SIZE - 1, scanner->end - scanner->start))) {
        blame(scanner, "chunk cut short");
        return FILL_DONE;
    }
    if (filled != FILL_DONE)
        return filled;
    u8 *stored = scanner->window + scanner->start + scanner->header.header_size;
    *intact = chunk_open(&scanner->codec, &scanner->header, stored, make_room_for_records(scanner));
    if (*intact) {
        scanner->chunk_offset = scanner->offset;
        advance(scanner, size);
    } else {
        blame(scanner, "damaged chunk: its data fails the checksum");
    }
    return FILL_DONE;
}

enum scan scanner_next(struct scanner *scanner)
{
    for (;;) {
        bool intact = false;
        enum fill filled = read_chunk(scanner, &intact);

        if (intact)
            return SCAN_CHUNK;
        if (filled == FILL_IDLE)
            return SCAN_IDLE;
        if (scanner->start == scanner->end)
            return SCAN_END;
        if (filled == FILL_ENDED)
            blame(scanner, "cut short inside a chunk");
        skip_ahead(scanner);
    }
}
