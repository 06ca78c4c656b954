/*
 * Changed bytes seldom get past the parser. So most mutations swap a piece of the script for one of the same kind from
 * a seed: a word, a number, an operator, a string, what is in brackets, or a statement.
 */
#include <ctype.h>
#include <stdlib.h>

#include "fuzz.h"

#define OPERATORS "+-*/%&|^<>=!~"

struct piece {
    const char *start, *end;
};

static bool is_word(char letter)
{
    return isalnum((u8)letter) || letter == '_' || letter == '$';
}

static bool is_among(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

/* The kind of the piece that begins here, as a typical first letter, or 0. */
static char kind_at(const char *text, const char *at)
{
    char before = at > text ? at[-1] : ' ';

    if (is_word(*at))
        return is_word(before) ? '\0' : isdigit((u8)*at) ? '0' : 'a';
    if (is_among(*at, OPERATORS))
        return is_among(before, OPERATORS) ? '\0' : '+';
    return *at == '{' ? ';' : is_among(*at, "([;\"") ? *at : '\0';
}

static bool ends_piece(char letter, char kind, int depth)
{
    if (kind == 'a' || kind == '0')
        return !is_word(letter);
    if (kind == '+')
        return !is_among(letter, OPERATORS);
    if (kind == '"')
        return letter == '"';
    return depth == 0 && is_among(letter, kind == ';' ? ")]};" : ")]}");
}

/* Brackets, strings and statements are taken without what encloses them. */
static struct piece piece_at(const char *at, const char *end, char kind)
{
    struct piece piece = {is_among(kind, "a0+") ? at : at + 1, at + 1};

    for (int depth = 0; piece.end < end && !ends_piece(*piece.end, kind, depth); piece.end++)
        depth += is_among(*piece.end, "([{") - is_among(*piece.end, ")]}");
    return piece;
}

/* A piece of the kind, or of any if that is 0. Its start is NULL if none was found. */
static struct piece choose_piece(const char *text, size_t size, char *kind, unsigned *random)
{
    for (int tries = 0; size && tries < 400; tries++) {
        const char *at = text + rand_r(random) % size;
        char found = kind_at(text, at);

        if (found && (!*kind || found == *kind))
            return piece_at(at, text + size, *kind = found);
    }
    return (struct piece){0};
}

static struct buffer seeds;

static void keep_seed(const void *bytes, size_t size)
{
    buffer_add(&seeds, bytes, size);
}

static struct piece choose_edge(unsigned *random)
{
    static const char *const edges[] = {"0",
                                        "1",
                                        "-1",
                                        "63",
                                        "64",
                                        "255",
                                        "4096",
                                        "32768",
                                        "65536",
                                        "1000000",
                                        "0x7fffffff",
                                        "0x80000000",
                                        "0xffffffff",
                                        "0x100000000",
                                        "0x7fffffffffffffff",
                                        "0x8000000000000000",
                                        "0xffffffffffffffff"};
    const char *edge = edges[rand_r(random) % COUNT_OF(edges)];

    return (struct piece){edge, edge + strlen(edge)};
}

size_t fuzz_mutate(u8 *input, size_t size, size_t limit, unsigned *random)
{
    const char *text = (const char *)input;
    char kind = '\0';
    struct piece old = choose_piece(text, size, &kind, random), fresh;
    struct buffer result = {0};

    if (!seeds.length)
        fuzz_each_file(fuzz_path_beside("compiler.seeds/*"), keep_seed);
    if (!old.start || rand_r(random) % 8 == 0)
        return LLVMFuzzerMutate(input, size, limit);
    /* A word may also give way to a whole expression. */
    char wanted = (kind == 'a' || kind == '0') && rand_r(random) % 4 == 0 ? "([0a"[rand_r(random) % 4] : kind;
    if (wanted == '0' && rand_r(random) % 2)
        fresh = choose_edge(random);
    else if (rand_r(random) % 3 == 0)
        fresh = choose_piece(text, size, &wanted, random);
    else
        fresh = choose_piece(seeds.data, seeds.length, &wanted, random);
    if (!fresh.start)
        return LLVMFuzzerMutate(input, size, limit);
    bool inserts = kind == ';' && rand_r(random) % 2;
    buffer_add(&result, text, old.start - text);
    buffer_add(&result, fresh.start, fresh.end - fresh.start);
    if (inserts)
        buffer_char(&result, ';');
    const char *rest = inserts ? old.start : old.end;
    buffer_add(&result, rest, text + size - rest);
    if (result.length && result.length <= limit)
        memcpy(input, result.data, size = result.length);
    buffer_free(&result);
    return size;
}
