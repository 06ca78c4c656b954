/*
 * random_d SEED COUNT SCRIPT: writes a D script of COUNT random, well-typed statements, and prints what it must print.
 * Every operation is also done here, by the C compiler, on the same types. Those that C leaves undefined are avoided.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"

#define EACH_TYPE(DO) \
    DO(0, int8_t)     \
    DO(1, uint8_t) DO(2, int16_t) DO(3, uint16_t) DO(4, int32_t) DO(5, uint32_t) DO(6, int64_t) DO(7, uint64_t)
#define EACH_PROMOTED(DO, ...) \
    DO(4, int32_t, __VA_ARGS__) DO(5, uint32_t, __VA_ARGS__) DO(6, int64_t, __VA_ARGS__) DO(7, uint64_t, __VA_ARGS__)
#define TYPE_OF(value) _Generic(value, int32_t : 4, uint32_t : 5, int64_t : 6, uint64_t : 7)
#define VALUE_OF(expression) ((struct value){TYPE_OF(expression), (uint64_t)(expression)})

enum {
    TYPES = 8,
    INT = 4,
    STORAGES = 7,
    STATEMENTS_PER_CLAUSE = 10
};

struct value {
    int type;
    uint64_t bits; /* extended by the type's sign */
};

#define NAME(number, type) #type,
static const char *const type_names[] = {EACH_TYPE(NAME)};
static const char *const places[STORAGES] = {"g%d",   "self->t%d",    "this->c%d",     "a%d[7, \"k\"]",
                                             "s.m%d", "v%d[one + 1]", "self->h%d[one]"};
static const char *const operators[] = {"+", "-",  "*",  "/",  "%", "&",  "|",  "^",  "<<", ">>",
                                        "<", "<=", "==", "!=", ">", ">=", "&&", "||", "^^"};
static const char *const words[] = {"", "a", "ab", "abc", "a/b", "zebra", "BEGIN", "dtrace", "ababab"};
static uint64_t variables[STORAGES][TYPES];
static uint64_t seed;
static FILE *script;

static uint64_t random_below(uint64_t limit)
{
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    uint64_t mixed = (seed ^ seed >> 31) * 0x9e3779b97f4a7c15ULL;
    return (mixed ^ mixed >> 29) % limit;
}

static struct value cast(int type, uint64_t bits)
{
#define CAST(number, name) bits = type == (number) ? (uint64_t)(name)bits : bits;
    EACH_TYPE(CAST)
    return (struct value){type, bits};
}

/* Each returns a type of -1 where C's result is undefined. */
#define DEFINE_APPLY(right_number, right_type, left_number, left_type)                                        \
    static struct value apply_##left_number##_##right_number(size_t operation, uint64_t left, uint64_t right) \
    {                                                                                                         \
        left_type a = (left_type)left;                                                                        \
        right_type b = (right_type)right;                                                                     \
        __typeof__(a + b) x = a, y = b, result = 0;                                                           \
        bool is_signed = TYPE_OF(x) % 2 == 0;                                                                 \
        bool overflows = operation == 0   ? __builtin_add_overflow(x, y, &result)                             \
                         : operation == 1 ? __builtin_sub_overflow(x, y, &result)                             \
                                          : operation == 2 && __builtin_mul_overflow(x, y, &result);          \
        bool divides = operation == 3 || operation == 4, shifts = operation == 8 || operation == 9;           \
        if ((overflows && is_signed) || (divides && (y == 0 || (is_signed && right == ~0ULL))) ||             \
            (shifts && right >= 8 * sizeof(a)))                                                               \
            return (struct value){-1, 0};                                                                     \
        if (operation < 3)                                                                                    \
            return VALUE_OF(result);                                                                          \
        if (divides)                                                                                          \
            return VALUE_OF(operation == 3 ? x / y : x % y);                                                  \
        if (shifts)                                                                                           \
            return operation == 8 ? cast(left_number, left << right) : VALUE_OF(a >> right);                  \
        const int truths[] = {(x < y), x <= y, x == y, x != y, (x > y), x >= y, a && b, a || b, !a != !b};    \
        return operation < 8 ? VALUE_OF(operation == 5   ? x & y                                              \
                                        : operation == 6 ? x | y                                              \
                                                         : x ^ y)                                             \
                             : VALUE_OF(truths[operation - 10]);                                              \
    }
EACH_PROMOTED(DEFINE_APPLY, 4, int32_t)
EACH_PROMOTED(DEFINE_APPLY, 5, uint32_t)
EACH_PROMOTED(DEFINE_APPLY, 6, int64_t)
EACH_PROMOTED(DEFINE_APPLY, 7, uint64_t)

static struct value apply(size_t operation, struct value a, struct value b)
{
#define APPLIER(right_number, right_type, left_number) apply_##left_number##_##right_number,
    static struct value (*const appliers[4][4])(size_t, uint64_t, uint64_t) = {{EACH_PROMOTED(APPLIER, 4)},
                                                                               {EACH_PROMOTED(APPLIER, 5)},
                                                                               {EACH_PROMOTED(APPLIER, 6)},
                                                                               {EACH_PROMOTED(APPLIER, 7)}};
    return appliers[MAXIMUM(a.type, INT) - INT][MAXIMUM(b.type, INT) - INT](operation, a.bits, b.bits);
}

static struct value write_constant(void)
{
    uint64_t bits = random_below(~0ULL) >> random_below(64);
    bits = random_below(3) == 0 ? bits % 40 : random_below(3) == 0 ? -bits : bits;
    struct value value = cast((int)random_below(TYPES), bits);
    fprintf(script, "(%s)%#llxULL", type_names[value.type], (u64)bits);
    return value;
}

static void write_string(char *text, int depth)
{
    char other[256];
    size_t kind = depth ? random_below(4) : 0;
    if (kind == 0) {
        const char *word = words[random_below(COUNT_OF(words))];
        fprintf(script,
                strcmp(word, "BEGIN") == 0    ? "probename"
                : strcmp(word, "dtrace") == 0 ? "execname"
                                              : "\"%s\"",
                word);
        memcpy(text, word, strlen(word) + 1);
        return;
    }
    fputs(kind == 1 ? "substr(" : kind == 2 ? "strjoin(" : "(one ? ", script);
    write_string(text, depth - 1);
    if (kind == 1) {
        size_t start = random_below(strlen(text) + 1);
        fprintf(script, ", %zu)", start);
        memmove(text, text + start, strlen(text + start) + 1);
        return;
    }
    fputs(kind == 2 ? ", " : " : ", script);
    write_string(kind == 2 ? text + strlen(text) : other, depth - 1);
    fputs(")", script);
}

static struct value write_string_question(void)
{
    char a[256], b[256];
    size_t kind = random_below(3);
    fputs(kind == 0 ? "index(" : "(", script);
    write_string(a, 2);
    fputs(kind == 0 ? ", " : kind == 1 ? " == " : " < ", script);
    write_string(b, 1);
    fputs(")", script);
    const char *found = strstr(a, b);
    return cast(INT, kind == 0 ? (found ? found - a : -1) : kind == 1 ? strcmp(a, b) == 0 : strcmp(a, b) < 0);
}

static struct value write_expression(int depth);

/* The operator is chosen once both values are known, and written into a gap left for it. */
static struct value write_right_operand(struct value left, size_t operator_count, const char *suffix, int depth)
{
    long gap = ftell(script);
    fputs("     ", script);
    struct value right = write_expression(depth), result;
    size_t operation;
    do {
        operation = random_below(operator_count);
        result = apply(operation, left, right);
    } while (result.type < 0);
    fseek(script, gap, SEEK_SET);
    fprintf(script, " %s%s", operators[operation], suffix);
    fseek(script, 0, SEEK_END);
    return result;
}

static struct value write_expression(int depth)
{
    size_t kind = random_below(depth ? 12 : 3);
    int storage = (int)random_below(STORAGES), type = (int)random_below(TYPES);
    struct value value;
    fputs("(", script);
    if (kind == 0) {
        value = write_constant();
    } else if (kind <= 2) {
        fprintf(script, places[storage], type);
        value = cast(type, variables[storage][type]);
    } else if (kind == 3) {
        fprintf(script, "(%s)", type_names[type]);
        value = cast(type, write_expression(depth - 1).bits);
    } else if (kind == 4) {
        fputs(type % 2 ? "~" : "!", script);
        value = write_expression(depth - 1);
        value = type % 2 ? cast(MAXIMUM(value.type, INT), ~value.bits) : cast(INT, !value.bits);
    } else if (kind == 5) {
        struct value condition = write_expression(depth - 1);
        fputs(" ? ", script);
        struct value left = write_expression(depth - 1);
        fputs(" : ", script);
        struct value right = write_expression(depth - 1);
        value = cast(apply(6, left, right).type, condition.bits ? left.bits : right.bits);
    } else if (kind == 6) {
        value = write_string_question();
    } else {
        value = write_right_operand(write_expression(depth - 1), COUNT_OF(operators), "", depth - 1);
    }
    fputs(")", script);
    return value;
}

static void write_statement(void)
{
    int storage = (int)random_below(STORAGES), type = (int)random_below(TYPES);
    struct value value;
    fputs("    printf(\"%d\\n\", ", script);
    if (random_below(3) == 0) {
        value = write_expression(4);
    } else {
        fprintf(script, places[storage], type);
        bool is_plain = random_below(2);
        fputs(is_plain ? " = " : "", script);
        value = is_plain ? write_expression(4) : write_right_operand(cast(type, variables[storage][type]), 10, "=", 3);
        value = cast(type, value.bits);
        variables[storage][type] = value.bits;
    }
    fputs(");\n", script);
    printf(value.type % 2 ? "%llu\n" : "%lld\n", (u64)value.bits);
}

int main(int argc, char **argv)
{
    if (argc != 4 || !(script = fopen(argv[3], "w")))
        return 2;
    seed = strtoull(argv[1], NULL, 10);
    fputs("struct {", script);
    for (int i = 0; i < TYPES; i++)
        fprintf(script, " %s m%d;", type_names[i], i);
    fputs(" } s;\n", script);
    for (int i = 0; i < TYPES; i++) {
        const char *name = type_names[i];
        fprintf(script, "%s g%d, a%d[int, string], v%d[3]; self %s t%d, h%d[int]; this %s c%d;\n", name, i, i, i, name,
                i, i, name, i);
    }
    fputs("BEGIN {\n    one = 1;\n", script);
    for (long i = 0; i < strtol(argv[2], NULL, 10); i++) {
        if (i % STATEMENTS_PER_CLAUSE == 0)
            fputs("}\nBEGIN {\n", script);
        write_statement();
    }
    fputs("    exit(0);\n}\n", script);
    return fclose(script) != 0;
}
