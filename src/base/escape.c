#include "base/escape.h"

size_t escape_utf8_length(const void *bytes, size_t length, u32 *code)
{
    static const u32 lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const u8 *at = bytes;

    if (length == 0)
        return 0;
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc2 || at[0] > 0xf4 || size > length)
        return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    return *code < lowest[size] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff) ? 0 : size;
}

bool escape_is_printable(u32 code)
{
    if (code < 0xa0)
        return code >= ' ' && code < 0x7f;
    return code != 0x61c && code != 0x200e && code != 0x200f && !(code >= 0x2028 && code <= 0x202e) &&
           !(code >= 0x2066 && code <= 0x2069);
}

static char *escape_byte(char *to, u8 byte)
{
    *to++ = '\\';
    if (byte >= '\a' && byte <= '\r') {
        *to++ = "abtnvfr"[byte - '\a'];
        return to;
    }
    *to++ = (char)('0' + (byte >> 6));
    *to++ = (char)('0' + (byte >> 3 & 7));
    *to++ = (char)('0' + (byte & 7));
    return to;
}

static void escape(struct buffer *out, const u8 *at, size_t length, bool in_quotes)
{
    char *to = buffer_reserve(out, 4 * length);

    for (const u8 *end = at + length; at < end;) {
        size_t size;
        u32 code;

        if (*at >= ' ' && *at < 0x7f) {
            if (in_quotes && (*at == '"' || *at == '\\'))
                *to++ = '\\';
            *to++ = (char)*at++;
        } else if ((size = escape_utf8_length(at, end - at, &code)) && escape_is_printable(code)) {
            to = mempcpy(to, at, size);
            at += size;
        } else {
            to = escape_byte(to, *at++);
        }
    }
    out->length = to - out->data;
}

void escape_c(struct buffer *out, const void *bytes, size_t length)
{
    if (length)
        escape(out, bytes, length, true);
}

void escape_message(struct buffer *out, const char *text)
{
    escape(out, (const u8 *)text, strlen(text), false);
}

bool escape_json(struct buffer *out, const void *bytes, size_t length)
{
    const u8 *at = bytes;
    bool exact = true;

    buffer_char(out, '"');
    for (size_t size; length > 0; at += size, length -= size) {
        u32 code = 0;

        size = escape_utf8_length(at, length, &code);
        if (size && (code == '"' || code == '\\'))
            buffer_char(out, '\\');
        if (size && escape_is_printable(code))
            buffer_add(out, at, size);
        else
            buffer_format(out, "\\u%04x", size ? code : 0xfffd);
        exact &= size > 0;
        size = MAXIMUM(size, 1);
    }
    buffer_char(out, '"');
    return exact;
}
