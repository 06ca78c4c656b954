#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "trace/pack.h"
#include "trace/scanner.h"

#define FOLLOW_NAPS 4
#define FOLLOW_NAP_US 5000

struct trace_reader {
    const u8 *at, *end; /* the packed records that are left in this chunk */
    struct scanner scanner;
    char *name;
    _Atomic bool follow;
    bool reopenable; /* `name` is a path, where a trimmed or new file may take this one's place */
    bool idle;       /* TRACE_IDLE was the last step */
    bool in_recording;
    bool closed;      /* the recording's final chunk was read */
    bool chunk_waits; /* the scanner holds a chunk that is not yet begun */
    bool ended;
    struct trace_position position;
    struct buffer info;
    struct error damage;
    struct pack_state state;
    union {
        struct record record;
        u64 words[(RECORD_SIZE_LIMIT + 1) / sizeof(u64)];
    } current;
};

/* What a kind of record must hold: its least size, and where its `start` and a command name lie. */
static const struct shape {
    u8 size;
    u8 start;
    u8 comm;
} shapes[256] = {
#define TEXT_SHAPE                                                      \
    {                                                                   \
        sizeof(struct record_text), offsetof(struct record_text, start) \
    }
    [RECORD_INFO] = TEXT_SHAPE,
    [RECORD_TASK] = {sizeof(struct record_task), 0, offsetof(struct record_task, comm)},
    [RECORD_RETURN] = {sizeof(struct record_return)},
    [RECORD_BLOB] = {sizeof(struct record_blob), offsetof(struct record_blob, start)},
    [RECORD_SIGNAL] = {sizeof(struct record_signal), 0, offsetof(struct record_signal, sender_comm)},
    [RECORD_FORK] = {sizeof(struct record_fork)},
    [RECORD_EXEC] = TEXT_SHAPE,
    [RECORD_EXIT] = {sizeof(struct record_exit)},
    [RECORD_LOST] = {sizeof(struct record_lost)},
    [RECORD_FAULT] = {sizeof(struct record_fault)},
    [RECORD_USER] = TEXT_SHAPE,
    [RECORD_RING] = {sizeof(struct record_ring)},
    [RECORD_FACT] = TEXT_SHAPE,
    [RECORD_TOTAL] = {sizeof(struct record_total)},
    [RECORD_EVENT] = {sizeof(struct record_event), offsetof(struct record_event, start)},
};

struct trace_reader *trace_reader_from(int fd, const char *name, bool follow)
{
    struct trace_reader *reader = memory_new(sizeof(*reader));

    scanner_init(&reader->scanner, fd);
    reader->scanner.may_grow = true;
    reader->name = memory_string(name);
    reader->follow = follow;
    return reader;
}

struct trace_reader *trace_reader_open(const char *path, bool follow, struct error *error)
{
    bool standard = strcmp(path, "-") == 0;
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0) {
        error_system(error, "cannot open %s", standard ? "standard input" : path);
        return NULL;
    }
    struct trace_reader *reader = trace_reader_from(fd, standard ? "standard input" : path, follow);
    reader->reopenable = !standard;
    return reader;
}

void trace_reader_unfollow(struct trace_reader *reader)
{
    reader->follow = false;
}

void trace_reader_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    scanner_free(&reader->scanner);
    buffer_free(&reader->info);
    free(reader->name);
    free(reader);
}

static enum trace_step report(struct trace_reader *reader, u64 offset, const char *cause)
{
    error_set(&reader->damage, "%s: offset %llu: %s", reader->name, offset, cause);
    return TRACE_DAMAGE;
}

static inline bool make_safe(struct record *record)
{
    const struct shape *shape = &shapes[record->kind];
    u8 *bytes = (u8 *)record;
    u16 start;

    if (record->kind == RECORD_CALL) {
        for (size_t i = (record->size - sizeof(*record)) / sizeof(u64); i < 6; i++)
            ((struct record_call *)record)->args[i] = 0;
        return true;
    }
    if (record->size < shape->size)
        return false;
    if (shape->comm)
        bytes[shape->comm + COMM_SIZE - 1] = '\0';
    if (!shape->start)
        return true;
    memcpy(&start, bytes + shape->start, sizeof(start));
    return start >= shape->size && start <= record->size;
}

static void keep_info(struct trace_reader *reader)
{
    const struct record_text *info = (const struct record_text *)&reader->current;
    size_t length;
    const char *bytes = record_bytes(&info->record, info->start, &length);

    reader->info.length = 0;
    buffer_add(&reader->info, bytes, length);
    buffer_char(&reader->info, '\0');
}

static inline enum trace_step take_record(struct trace_reader *reader)
{
    struct record *record = &reader->current.record;

    reader->at = unpack_record(&reader->state, reader->at, reader->end, record);
    if (UNLIKELY(!reader->at || !make_safe(record))) {
        reader->at = reader->end;
        return report(reader, reader->position.offset, "malformed record; the rest of its chunk is skipped");
    }
    if (UNLIKELY(record->kind == RECORD_INFO))
        keep_info(reader);
    return TRACE_RECORD;
}

static void begin_chunk(struct trace_reader *reader)
{
    const struct chunk_header *header = &reader->scanner.header;

    reader->chunk_waits = false;
    reader->closed = header->flags & CHUNK_FINAL;
    reader->position.chunk = header->sequence;
    reader->position.offset = reader->scanner.chunk_offset;
    reader->position.wall_offset = header->wall_offset;
    reader->at = reader->scanner.packed;
    reader->end = reader->at + header->packed_size;
    memset(&reader->state, 0, sizeof(reader->state));
}

/* The description is read ahead, so that a caller has it when the recording begins. */
static enum trace_step begin_recording(struct trace_reader *reader)
{
    const struct chunk_header *header = &reader->scanner.header;

    reader->in_recording = true;
    reader->info.length = 0;
    reader->position.trimmed = header->sequence > 0;
    memcpy(reader->position.recording, header->recording, sizeof(header->recording));
    begin_chunk(reader);
    if (reader->at < reader->end)
        take_record(reader);
    begin_chunk(reader);
    return TRACE_RECORDING;
}

static bool continues_recording(const struct trace_reader *reader)
{
    return reader->in_recording && memcmp(reader->position.recording, reader->scanner.header.recording,
                                          sizeof(reader->position.recording)) == 0;
}

static enum trace_step report_skipped(struct trace_reader *reader, u64 resumed)
{
    struct scanner *scanner = &reader->scanner;

    error_set(&reader->damage, "%s: offset %llu: %s (%llu bytes skipped)", reader->name, scanner->skipped_offset,
              scanner->cause, resumed - scanner->skipped_offset);
    scanner->cause[0] = '\0';
    return TRACE_DAMAGE;
}

static const char unfinished[] = "cut short: the recording has no closing chunk, so its end is missing";

/* Decides about the chunk that the scanner found. TRACE_RECORD means that there is nothing to tell. */
static enum trace_step meet_chunk(struct trace_reader *reader)
{
    const struct scanner *scanner = &reader->scanner;
    const struct chunk_header *header = &scanner->header;
    bool continues = continues_recording(reader);
    u64 expected = continues ? reader->position.chunk + 1 : 0;
    bool missing = header->sequence != expected && (continues || !(header->flags & CHUNK_CHECKPOINT));

    /* A file that was trimmed while it was followed repeats chunks. */
    if (continues && header->sequence < expected && reader->follow && !scanner->cause[0])
        return TRACE_RECORD;
    reader->chunk_waits = true;
    if (scanner->cause[0])
        return report_skipped(reader, scanner->chunk_offset);
    if (!continues && reader->in_recording && !reader->closed)
        return report(reader, scanner->chunk_offset, unfinished);
    if (!missing)
        return TRACE_RECORD;
    error_set(&reader->damage,
              "%s: offset %llu: chunks are missing or out of order: chunk %llu stands where %llu is due", reader->name,
              scanner->chunk_offset, header->sequence, expected);
    return TRACE_DAMAGE;
}

static enum trace_step meet_end(struct trace_reader *reader)
{
    reader->ended = true;
    if (reader->scanner.cause[0])
        return report_skipped(reader, reader->scanner.offset);
    if (!reader->in_recording)
        return report(reader, 0, "empty: not a trace file");
    return reader->closed ? TRACE_END : report(reader, reader->scanner.offset, unfinished);
}

/* Opens the file that has taken this one's name, if any. */
static int open_successor(const struct trace_reader *reader)
{
    struct stat ours, named;

    if (!reader->reopenable || fstat(reader->scanner.fd, &ours) < 0 || stat(reader->name, &named) < 0 ||
        !S_ISREG(named.st_mode) || (ours.st_ino == named.st_ino && ours.st_dev == named.st_dev))
        return -1;
    return open(reader->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

/* Waits a moment, then scans. The old file is read to its end after a successor is seen, so none of it is missed. */
static enum scan scan_later(struct trace_reader *reader)
{
    int successor = open_successor(reader);

    for (int nap = 0; nap < FOLLOW_NAPS && successor < 0 && reader->follow; nap++)
        usleep(FOLLOW_NAP_US);
    enum scan found = scanner_next(&reader->scanner);
    if (successor < 0)
        return found;
    if (found != SCAN_IDLE) {
        close(successor);
        return found;
    }
    scanner_switch(&reader->scanner, successor);
    return scanner_next(&reader->scanner);
}

/* The end of a regular file, for now. TRACE_RECORD means scan again. */
static enum trace_step meet_file_end(struct trace_reader *reader)
{
    struct scanner *scanner = &reader->scanner;

    if (reader->follow)
        return scanner->cause[0] ? report_skipped(reader, scanner->offset) : TRACE_IDLE;
    int successor = reader->closed ? -1 : open_successor(reader);
    /* A collector holds a write lock for as long as it may add to the file. */
    bool live = io_is_locked(scanner->fd) || (successor >= 0 && io_is_locked(successor));
    if (successor >= 0)
        close(successor);
    if (live) {
        reader->ended = true;
        return scanner->cause[0] ? report_skipped(reader, scanner->offset) : TRACE_END;
    }
    /* Its writer may have finished just now, so the end is believed only when it is met again. */
    scanner->may_grow = false;
    return TRACE_RECORD;
}

static enum trace_step scan(struct trace_reader *reader)
{
    struct scanner *scanner = &reader->scanner;

    switch (reader->idle && !scanner->can_block ? scan_later(reader) : scanner_next(scanner)) {
    case SCAN_CHUNK:
        return meet_chunk(reader);
    case SCAN_IDLE:
        return scanner->can_block ? TRACE_IDLE : meet_file_end(reader);
    default:
        return meet_end(reader);
    }
}

__attribute__((noinline)) static enum trace_step next_chunk(struct trace_reader *reader)
{
    while (reader->at == reader->end) {
        if (reader->ended)
            return TRACE_END;
        if (reader->chunk_waits && !continues_recording(reader))
            return begin_recording(reader);
        if (reader->chunk_waits) {
            begin_chunk(reader);
            continue;
        }
        enum trace_step step = scan(reader);
        reader->idle = step == TRACE_IDLE;
        if (step != TRACE_RECORD)
            return step;
    }
    return take_record(reader);
}

enum trace_step trace_reader_next(struct trace_reader *reader, const struct record **record)
{
    *record = &reader->current.record;
    return LIKELY(reader->at != reader->end) ? take_record(reader) : next_chunk(reader);
}

const char *trace_reader_damage(const struct trace_reader *reader)
{
    return reader->damage.text;
}

const char *trace_reader_info(const struct trace_reader *reader, const char *key)
{
    size_t length = strlen(key);

    for (size_t at = 0; at < reader->info.length; at += strlen(reader->info.data + at) + 1) {
        const char *entry = reader->info.data + at;

        if (strncmp(entry, key, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    }
    return NULL;
}

const struct trace_position *trace_reader_position(const struct trace_reader *reader)
{
    return &reader->position;
}
