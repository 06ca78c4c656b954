#include "../unit.h"

#include "report/spread.h"

TEST(a_few_values_are_exact)
{
    struct spread spread = {0};

    for (u64 i = 0; i < 10; i++)
        spread_add(&spread, 1000003 + i * 7 % 10);
    assert_int_equal(spread_percentile(&spread, 50), 1000007);
    assert_int_equal(spread_percentile(&spread, 99), 1000012);
    spread_free(&spread);
}

TEST(many_values_are_within_a_thirtieth_and_their_octaves_exact)
{
    struct spread spread = {0};
    u64 counts[SPREAD_OCTAVES];

    for (u64 i = 0; i < 100000; i++)
        spread_add(&spread, (i * 7919 + 50000) % 100000 + 1);
    for (unsigned percent = 1; percent <= 100; percent++)
        assert_in_range(spread_percentile(&spread, percent), percent * 967, percent * 1033);
    spread_add(&spread, 0);
    spread_add(&spread, ~0ULL);
    spread_octaves(&spread, counts);
    for (unsigned octave = 1; octave <= 16; octave++)
        assert_int_equal(counts[octave], 1U << (octave - 1));
    assert_int_equal(counts[0], 1);
    assert_int_equal(counts[64], 1);
    spread_free(&spread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_values_are_exact),
        cmocka_unit_test(many_values_are_within_a_thirtieth_and_their_octaves_exact),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
