#include "base/text.h"

#include <errno.h>

struct mark {
    const char *bytes;
    size_t length;        /* also that of a code unit */
    const char *encoding; /* NULL where no conversion is needed */
};

/* UTF-32LE's mark begins with UTF-16LE's, so it comes first. The last row matches anything. */
static const struct mark marks[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},     {"\xef\xbb\xbf", 3, NULL},       {"", 0, NULL},
};

static u32 read_unit(const u8 *bytes, const struct mark *mark)
{
    bool little_endian = mark->bytes[0] == '\xff';
    u32 unit = 0;

    for (size_t i = 0; i < mark->length; i++)
        unit = unit << 8 | bytes[little_endian ? mark->length - 1 - i : i];
    return unit;
}

static void add_utf8(struct buffer *out, u32 code)
{
    static const u8 leads[] = {0, 0xc0, 0xe0, 0xf0};
    int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    buffer_add(out, &(u8){leads[rest] | code >> 6 * rest}, 1);
    while (rest--)
        buffer_add(out, &(u8){0x80 | (code >> 6 * rest & 0x3f)}, 1);
}

/*
 * Appends as much as is valid. Returns -1 with errno set if that is not all. iconv would load a module, which a static
 * command or a small system does not have.
 */
static int convert(struct buffer *out, const u8 *bytes, size_t length, const struct mark *mark)
{
    while (length >= mark->length) {
        size_t size = mark->length;
        u32 code = read_unit(bytes, mark), second = size == 2 && length >= 4 ? read_unit(bytes + 2, mark) : 0;

        if (code >> 10 == 0xd800 >> 10 && second >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (second & 0x3ff));
            size = 4;
        }
        if ((code >= 0xd800 && code <= 0xdfff) || code > 0x10ffff)
            break;
        add_utf8(out, code);
        bytes += size;
        length -= size;
    }
    errno = EILSEQ;
    return length ? -1 : 0;
}

/* Appends the text up to its first NUL, counting lines. Returns whether that was all of it. */
static bool add_lines(struct buffer *out, const char *text, size_t length, size_t *line)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\0')
            return false;
        if (text[i] == '\n' && i > 0 && text[i - 1] == '\r')
            continue;
        *line += text[i] == '\r' || text[i] == '\n';
        buffer_add(out, text[i] == '\r' ? "\n" : &text[i], 1);
    }
    return true;
}

int text_decode(struct buffer *out, const void *bytes, size_t length, const char *name, struct error *error)
{
    const struct mark *mark = marks;
    struct buffer plain = {0};
    size_t line = 1;
    int result = 0;

    if (length == 0)
        return 0;
    while (length < mark->length || memcmp(bytes, mark->bytes, mark->length) != 0)
        mark++;
    if (mark->encoding)
        result = convert(&plain, (const u8 *)bytes + mark->length, length - mark->length, mark);
    else
        buffer_add(&plain, (const char *)bytes + mark->length, length - mark->length);
    int number = errno;
    if (!add_lines(out, plain.data, plain.length, &line))
        result = error_set(error, "%s:%zu: a NUL byte: this is not text, or is UTF-16 without a byte-order mark", name,
                           line);
    else if (result < 0)
        error_set(error, "%s:%zu: cannot read it as %s: %s", name, line, mark->encoding, strerror(number));
    buffer_free(&plain);
    return result;
}

int text_read_file(struct buffer *out, const char *path, size_t limit, struct error *error)
{
    struct buffer raw = {0};
    int result;

    if (buffer_read_file(&raw, path, limit) == 0)
        result = text_decode(out, raw.data, raw.length, path, error);
    else if (errno == EFBIG)
        result = error_set(error, "%s is larger than the limit of %zu bytes", path, limit);
    else
        result = error_system(error, "cannot read %s", path);
    buffer_free(&raw);
    return result;
}
