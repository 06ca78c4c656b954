#include "../unit.h"

#include "symbols/kernel_symbols.h"

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
                               "ffffffff81000000 t startup\n"
                               "ffffffff81000100 T vfs_read\n"
                               "not a symbol\n"
                               "\n"
                               "ffffffffc0001000 t ext4_sync\t[ext4]\n"
                               "ffffffff81000200 D jiffies\n"
                               "ffffffffc0001080 t ext_sync\t[ext]";

TEST(addresses_get_the_name_that_covers_them)
{
    struct symbol_table table = {0};
    struct buffer out = {0};
    struct error error;
    static const u64 addresses[] = {0xffffffff81000000, 0xffffffff810001ff, 0xffffffffc0001004,
                                    0xffffffffc0001080, 0xffffffffa0000000, 1};

    assert_int_equal(kernel_symbols_parse(&table, kallsyms, &error), 0);
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        kernel_symbols_print(&out, &table, addresses[i]);
        buffer_char(&out, ' ');
    }
    ASSERT_BUFFER(&out,
                  "vmlinux`startup vmlinux`vfs_read+0xff ext4`ext4_sync+0x4 ext`ext_sync 0xffffffffa0000000 0x1 ");
    assert_int_equal(kernel_symbols_named(&table, NULL, "jiffies")->kind, SYMBOL_DATA);
    assert_null(kernel_symbols_named(&table, "ext4", "jiffies"));
    symbol_table_free(&table);
}

TEST(hidden_addresses_are_an_error)
{
    struct symbol_table table = {0};
    struct error error;

    assert_int_equal(kernel_symbols_parse(&table, "0000000000000000 T vfs_read\n", &error), -1);
    assert_non_null(strstr(error.text, "kptr_restrict"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_get_the_name_that_covers_them),
        cmocka_unit_test(hidden_addresses_are_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
