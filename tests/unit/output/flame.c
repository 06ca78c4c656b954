#include "../unit.h"

#include "output/flame.h"

static void add(struct flame *flame, const char *outer, const char *inner, u64 weight)
{
    flame_push(flame, outer);
    if (inner)
        flame_push(flame, inner);
    flame_add(flame, weight);
}

TEST(equal_stacks_add_up_and_a_frame_cannot_split_a_line)
{
    struct flame flame = {0};
    struct buffer out = {0};

    add(&flame, "main", "b", 2);
    add(&flame, "main2", "x;y\nz", 1);
    add(&flame, "main", "b", 3);
    add(&flame, "main", NULL, 4);
    add(&flame, "unused", NULL, 0);
    flame_print_folded(&out, &flame);
    ASSERT_BUFFER(&out, "main 4\nmain;b 5\nmain2;x:y\\nz 1\n");
    flame_free(&flame);
}

TEST(a_frame_is_as_wide_as_its_callees_and_its_name_stays_text)
{
    struct flame flame = {0};
    struct buffer out = {0};

    add(&flame, "main", NULL, 1);
    add(&flame, "main2", NULL, 1);
    add(&flame, "main", "<b>\"&", 2);
    flame_print_svg(&out, &flame, "<i>");
    const char *svg = buffer_string(&out);

    assert_non_null(strstr(svg, "<title>main (3, 75.00%)</title><rect x=\"10.00\" y=\"66\" width=\"885.00\""));
    assert_non_null(strstr(svg, "<title>&#60;b&#62;&#34;&#38; (2, 50.00%)</title><rect x=\"305.00\" y=\"50\""));
    assert_non_null(strstr(svg, "<title>main2 (1, 25.00%)</title><rect x=\"895.00\""));
    assert_null(strstr(svg, "<b>"));
    assert_null(strstr(svg, "<i>"));
    buffer_free(&out);
    flame_free(&flame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_add_up_and_a_frame_cannot_split_a_line),
        cmocka_unit_test(a_frame_is_as_wide_as_its_callees_and_its_name_stays_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
