/* The maskset parser, in every encoding. What it accepts must print as a file that reads back the same. */
#include "flight/maskset.h"

#include "lib/fuzz.h"

void fuzz_one(const u8 *input, size_t size)
{
    struct maskset read, again;
    struct buffer text = {0};
    struct error error = {0};

    if (maskset_read(&read, fuzz_file(0, input, size), &error) < 0) {
        REQUIRE(error.text[0]);
        return;
    }
    maskset_print(&text, &read, NULL);
    fuzz_require_inert(&text);
    REQUIRE(maskset_read(&again, fuzz_file(0, text.data, text.length), &error) == 0);
    REQUIRE(memcmp(read.events, again.events, sizeof(read.events)) == 0);
    buffer_free(&text);
}

/* In units of `width` bytes, after a byte-order mark. */
static void add_wide_seed(const char *text, size_t width, bool big_endian)
{
    struct buffer bytes = {0};

    for (u32 code = 0xfeff; code; code = (u8)*text++)
        for (size_t i = 0; i < width; i++)
            buffer_char(&bytes, (char)(code >> 8 * (big_endian ? width - 1 - i : i)));
    fuzz_add_seed(bytes.data, bytes.length);
    buffer_free(&bytes);
}

void fuzz_make_seeds(void)
{
    static const char typed[] = "standard -IRQ, +timer # why\r\n\tnet_send\r-none\n";
    struct buffer text = {0};
    struct maskset maskset;

    for (enum builtin_maskset builtin = 0; builtin < MASKSET_LIMIT; builtin++, text.length = 0) {
        maskset_builtin(&maskset, builtin);
        maskset_print(&text, &maskset, NULL);
        fuzz_add_seed(text.data, text.length);
    }
    buffer_format(&text, "\xef\xbb\xbf%s", typed);
    fuzz_add_seed(text.data, text.length);
    for (size_t i = 0; i < 4; i++)
        add_wide_seed(typed, i < 2 ? 2 : 4, i % 2);
    buffer_free(&text);
}
