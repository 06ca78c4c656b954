/* What every unit test needs: cmocka, after the headers that it relies on. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Checks what a struct buffer holds, and empties it. */
#define ASSERT_BUFFER(buffer, expected)                       \
    do {                                                      \
        assert_string_equal(buffer_string(buffer), expected); \
        buffer_free(buffer);                                  \
    } while (0)
