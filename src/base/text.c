#include "base/text.h"

#include <errno.h>
#include <iconv.h>

struct mark {
    const char *bytes;
    size_t length;
    const char *encoding; /* NULL where no conversion is needed */
};

/* UTF-32LE's mark begins with UTF-16LE's, so it comes first. The last row matches anything. */
static const struct mark marks[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},     {"\xef\xbb\xbf", 3, NULL},       {"", 0, NULL},
};

/* Appends as much as is valid. Returns -1 with errno set if that is not all. */
static int convert(struct buffer *out, const char *bytes, size_t length, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    size_t room = 2 * length;

    if (converter == (iconv_t)-1)
        return -1;
    char *from = (char *)bytes, *to = buffer_reserve(out, room);
    iconv(converter, &from, &length, &to, &room);
    iconv_close(converter);
    out->length = to - out->data;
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
        result = convert(&plain, (const char *)bytes + mark->length, length - mark->length, mark->encoding);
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
