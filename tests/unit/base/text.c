#include "base/text.h"

#include "../unit.h"

#define DECODE(out, literal, error) text_decode(out, literal, sizeof(literal) - 1, "a.d", error)
#define ASSERT_DECODES(literal, expected)                               \
    do {                                                                \
        struct buffer out = {0};                                        \
        assert_int_equal(DECODE(&out, literal, &(struct error){0}), 0); \
        ASSERT_BUFFER(&out, expected);                                  \
    } while (0)

TEST(line_ends_become_lf)
{
    ASSERT_DECODES("", "");
    ASSERT_DECODES("a\r\nb\rc\n\r\n\nd", "a\nb\nc\n\n\nd");
}

TEST(marks_choose_the_encoding)
{
    ASSERT_DECODES("\xef\xbb\xbfx\xc3\xa9", "x\xc3\xa9");
    ASSERT_DECODES("\xff\xfe\xe9\0\r\0\n\0\x3d\xd8\x00\xde", "\xc3\xa9\n\xf0\x9f\x98\x80");
    ASSERT_DECODES("\xfe\xff\0x\x20\xac", "x\xe2\x82\xac");
    ASSERT_DECODES("\xff\xfe\0\0x\0\0\0", "x");
    ASSERT_DECODES("\0\0\xfe\xff\0\0\0x", "x");
    ASSERT_DECODES("\xff\xfe", "");
    ASSERT_DECODES("caf\xe9", "caf\xe9");
}

TEST(faults_name_the_line)
{
    struct buffer out = {0};
    struct error error;

    assert_int_equal(DECODE(&out, "a\r\nb\0", &error), -1);
    assert_non_null(strstr(error.text, "a.d:2: a NUL byte"));
    assert_int_equal(DECODE(&out, "\xff\xfe\n\0\n\0x", &error), -1);
    assert_non_null(strstr(error.text, "a.d:3: cannot read it as UTF-16LE"));
    assert_int_equal(DECODE(&out, "\xff\xfe\x3d\xd8x\0", &error), -1);
    assert_int_equal(DECODE(&out, "\xff\xfe\x00\xde", &error), -1);
    assert_int_equal(DECODE(&out, "\0\0\xfe\xff\0\x11\0\0", &error), -1);
    assert_int_equal(text_read_file(&out, "/dev/zero", 100, &error), -1);
    assert_string_equal(error.text, "/dev/zero is larger than the limit of 100 bytes");
    assert_int_equal(text_read_file(&out, "/", 100, &error), -1);
    assert_string_equal(error.text, "cannot read /: Is a directory");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_ends_become_lf),
        cmocka_unit_test(marks_choose_the_encoding),
        cmocka_unit_test(faults_name_the_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
