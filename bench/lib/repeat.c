/* repeat TRACE RECORDS: writes a recording of that many records: the trace's, again and again, each time later. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trace/reader.h"
#include "trace/writer.h"

/* Adds `shift` to the times, and returns how long the trace is. */
static u64 copy(const char *path, struct trace_writer *writer, u64 shift, u64 *left)
{
    static union {
        struct record record;
        u8 bytes[RECORD_SIZE_LIMIT + 1];
    } moved;
    const struct record *record;
    struct error error;
    struct trace_reader *reader = trace_reader_open(path, false, &error);
    u64 first = 0, last = 0;

    if (!reader)
        errx(1, "%s", error.text);
    for (enum trace_step step; *left && (step = trace_reader_next(reader, &record)) != TRACE_END;) {
        if (step == TRACE_DAMAGE)
            errx(1, "%s", trace_reader_damage(reader));
        if (step != TRACE_RECORD || record->flags & RECORD_REPEATED || (shift && record->kind == RECORD_INFO))
            continue;
        first = first ? first : record->time;
        last = MAXIMUM(last, record->time);
        memcpy(moved.bytes, record, record->size);
        moved.record.time += shift;
        trace_writer_add(writer, &moved.record);
        --*left;
    }
    trace_reader_close(reader);
    if (*left && first == last)
        errx(1, "%s has nothing to repeat", path);
    return last - first + 1;
}

int main(int argc, char **argv)
{
    struct error error;

    if (argc != 3)
        errx(2, "usage: repeat TRACE RECORDS");
    struct trace_writer *writer = trace_writer_new(STDOUT_FILENO);
    for (u64 left = strtoull(argv[2], NULL, 10), shift = 0; left;)
        shift += copy(argv[1], writer, shift, &left);
    if (trace_writer_finish(writer, &error) < 0)
        errx(1, "%s", error.text);
    return 0;
}
