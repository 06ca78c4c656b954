#include <stdlib.h>
#include <string.h>

#include "../unit.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/memory.h"

TEST(a_map_keeps_addresses_and_order_through_growth_and_removal)
{
    struct map map = {0};
    u64 *first = map_obtain_number(&map, 0, sizeof(u64)), expected = 0;

    for (u64 key = 0; key < 1000; key++)
        *(u64 *)map_obtain_number(&map, key, sizeof(u64)) = key;
    for (u64 key = 1; key < 1000; key += 2)
        map_remove(&map, map_find_number(&map, key));
    assert_ptr_equal(map_find_number(&map, 0), first);
    assert_null(map_find_number(&map, 999));
    MAP_EACH(&map, u64, value) {
        assert_int_equal(*value, expected);
        expected += 2;
    }
    assert_int_equal(expected, 1000);
    assert_int_equal(map.count, 500);
    map_free(&map);
}

TEST(map_keys_differ_by_length)
{
    struct map map = {0};
    size_t size;

    assert_ptr_not_equal(map_obtain(&map, "", 0, 1), map_obtain(&map, "", 1, 1));
    assert_string_equal(map_key(map_obtain(&map, "abc", 2, 1), &size), "ab");
    assert_int_equal(size, 2);
    map_free(&map);
}

TEST(an_arena_gives_zeroed_aligned_memory_after_a_reset)
{
    struct arena arena = {0};

    for (size_t size = 1; size < 200000; size *= 3) {
        char *memory = arena_new(&arena, size);

        assert_int_equal((uintptr_t)memory % 16, 0);
        assert_int_equal(memory[0] | memory[size - 1], 0);
        memset(memory, 1, size);
        arena_reset(&arena);
    }
    assert_string_equal(arena_format(&arena, "%s-%d", arena_copy(&arena, "abc", 2), 7), "ab-7");
    arena_free(&arena);
}

TEST(an_array_grows_by_zeroed_elements)
{
    size_t *array = NULL, count = 0;

    for (size_t i = 0; i < 100; i++)
        *ARRAY_APPEND(array, count) += i;
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(array[i], i);
    free(array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_keeps_addresses_and_order_through_growth_and_removal),
        cmocka_unit_test(map_keys_differ_by_length),
        cmocka_unit_test(an_arena_gives_zeroed_aligned_memory_after_a_reset),
        cmocka_unit_test(an_array_grows_by_zeroed_elements),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
