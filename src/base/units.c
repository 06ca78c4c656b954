#include "base/units.h"

#include <ctype.h>
#include <strings.h>

struct unit {
    const char *name;
    u64 scale;
};

static const struct unit plain[] = {{"", 1}, {0}};
static const struct unit sizes[] = {{"", 1},      {"k", KIB}, {"kb", KIB}, {"kib", KIB}, {"m", MIB},      {"mb", MIB},
                                    {"mib", MIB}, {"g", GIB}, {"gb", GIB}, {"gib", GIB}, {"t", KIB *GIB}, {0}};
static const struct unit durations[] = {{"", SECOND},          {"ns", 1},
                                        {"us", MICROSECOND},   {"ms", MILLISECOND},
                                        {"s", SECOND},         {"m", 60 * SECOND},
                                        {"min", 60 * SECOND},  {"h", 3600 * SECOND},
                                        {"d", 86400 * SECOND}, {0}};

static bool parse_scaled(const char *text, const struct unit *units, u64 *result)
{
    u64 digits = 0, divisor = 1;
    bool fraction = false;

    if (!isdigit((u8)*text))
        return false;
    for (; isdigit((u8)*text) || (*text == '.' && !fraction && isdigit((u8)text[1])); text++) {
        if (*text == '.')
            fraction = true;
        else if (__builtin_mul_overflow(digits, 10, &digits) || __builtin_add_overflow(digits, *text - '0', &digits) ||
                 __builtin_mul_overflow(divisor, fraction ? 10 : 1, &divisor))
            return false;
    }
    for (; units->name; units++) {
        if (strcasecmp(text, units->name) != 0)
            continue;
        unsigned __int128 value = (unsigned __int128)digits * units->scale / divisor;
        *result = (u64)value;
        return value >> 63 == 0 && !(fraction && units->scale == 1);
    }
    return false;
}

int units_parse_number(const char *text, u64 low, u64 high, u64 *number, struct error *error)
{
    if (!parse_scaled(text, plain, number) || *number < low || *number > high)
        return error_set(error, "'%s' is not a whole number from %llu to %llu", text, low, high);
    return 0;
}

int units_parse_size(const char *text, u64 *bytes, struct error *error)
{
    if (!parse_scaled(text, sizes, bytes))
        return error_set(error, "'%s' is not a size, such as 4096, 64k, 16m or 1g", text);
    return 0;
}

int units_parse_duration(const char *text, u64 *nanoseconds, struct error *error)
{
    if (!parse_scaled(text, durations, nanoseconds))
        return error_set(error, "'%s' is not a duration, such as 100ms, 30s or 5m", text);
    return 0;
}

void units_print_size(struct buffer *out, u64 bytes)
{
    int power = 0;

    while (power < 4 && bytes >> (10 * (power + 1)))
        power++;
    u64 scale = 1ULL << (10 * power);
    if (bytes % scale == 0)
        buffer_unsigned(out, bytes / scale);
    else
        buffer_format(out, "%.1f", (double)bytes / (double)scale);
    if (power)
        buffer_char(out, "kmgt"[power - 1]);
}

void units_print_duration(struct buffer *out, u64 nanoseconds)
{
    static const char *const names[] = {"us", "ms", "s"};
    double value = (double)nanoseconds / 1000;
    size_t unit = 0;

    if (nanoseconds < MICROSECOND) {
        buffer_format(out, "%lluns", nanoseconds);
        return;
    }
    for (; value >= 999.5 && unit < COUNT_OF(names) - 1; unit++)
        value /= 1000;
    buffer_format(out, "%.*f%s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, names[unit]);
}
