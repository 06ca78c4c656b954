/*
 * One compilation of a D program, and the owner of all its memory.
 *
 * The passes are lex and parse (syntax/), check (check/), lower (lower.c) and emit (emit/). None needs privilege.
 * A pass that meets an error calls d_fail(), which jumps back to the entry point; everything lives in the arena or
 * hangs off this structure, so nothing leaks.
 */
#pragma once

#include <setjmp.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "d/kernel_types.h"
#include "d/options.h"
#include "d/tree.h"
#include "symbols/file_cache.h"
#include "symbols/table.h"

/* The stated limits. dtrace(8) lists them. */
enum {
    D_SOURCE_LIMIT = 4 * MIB,
    D_NESTING_LIMIT = 500,
    D_NODE_LIMIT = 500000,
    D_ARRAY_KEY_LIMIT = 8,
    D_AGGREGATION_KEY_LIMIT = 32,
    D_AGGREGATION_LIMIT = 4096,
    D_MEMBER_LIMIT = 4096,
    D_STACK_LIMIT = 127, /* frames: the kernel's default perf_event_max_stack */
    D_FRAME_LIMIT = 1 * MIB,
    D_DATA_LIMIT = 64 * MIB
};

struct d_diagnostic {
    const char *tag; /* such as "D_SYNTAX" */
    const char *text;
    struct d_position position; /* its source is NULL when the whole program is at fault */
};

/* Scripts see the embedded library's names unless they define their own; the library never sees theirs. */
struct d_namespace {
    struct map names; /* struct d_name */
    struct map tags;  /* struct d_type *, by "struct name" */
};

/* Where lowering put things. See runtime/shared.h. */
struct d_layout {
    u32 string_size; /* of a buffer that holds any string */
    u32 work_size;   /* of each of the runtime's string buffers: a power of two */

    /* In a frame. Its size is known only after emitting. */
    u32 locals_offset, locals_size, scratch_offset, scratch_size, record_offset, record_size, frame_size;

    /* In the data map. */
    u32 speculations_offset, globals_offset, globals_size, zeros_offset, constants_offset;

    u32 task_size;
    u32 map_count;
    bool records_time;
};

struct d_compiler {
    struct arena arena;
    struct d_options options;

    /* For the macro variables. Set these before compiling. */
    char *const *arguments; /* from $0 */
    size_t argument_count;
    pid_t target;             /* 0 if there is none */
    struct d_target *targets; /* the processes of -c and -p, for providers that look inside them */
    bool listing;             /* descriptions are only matched: a clause needs no body and is not checked */

    /* Either may be NULL. */
    void (*on_notice)(const char *text);            /* of something that a pattern left out */
    void (*on_progress)(size_t done, size_t total); /* of attaching */

    struct file_cache files; /* that the probed processes map */
    struct d_diagnostic diagnostic;
    jmp_buf *escape;
    struct d_position blame; /* the user's text that led into the embedded library */
    unsigned nesting;
    size_t node_count;

    struct d_basic_types types;
    struct d_kernel_types kernel;
    struct symbol_table kernel_symbols;
    bool kernel_symbols_tried;
    struct error kernel_symbols_error;
    struct d_namespace library, script;
    struct map externals;      /* struct d_type *, by the name of a kernel symbol */
    struct map assigned;       /* names that the parser saw assigned, which are therefore not the kernel's typedefs */
    struct map loaded;         /* library files and support clauses already read */
    struct map used_arguments; /* by number */
    struct d_translator *translators;
    struct d_declared_provider *declared_providers;

    struct d_source *sources;
    struct d_clause *clauses, **clauses_end;
    struct d_enabling *enablings, **enablings_end;
    struct d_variable *variables, **variables_end;
    struct d_aggregation *aggregations, **aggregations_end;
    struct map aggregation_names; /* struct d_aggregation */
    u32 clause_count, enabling_count, aggregation_count;
    const char *destructive; /* the first such action */
    const char *refused;     /* why the program compiles but cannot run */
    bool uses_scratch, uses_speculation, uses_user_symbols;
    bool uses_name[D_FIELD_COUNT];

    struct map probes;        /* struct d_probe, by full name */
    struct map hooks;         /* struct d_hook, by the key that its provider chose */
    struct map provider_data; /* what providers keep between calls */
    struct d_probe **enabled; /* by ordinal */
    struct d_probe **listed;
    size_t listed_count;
    size_t enabled_count;

    struct d_layout layout;
    struct d_table *tables;
    struct buffer constants;
    struct map constant_offsets;
    struct d_code_edges {
        bool tried;
        u32 offset, count;
    } code_edges;       /* of the kernel's functions, among the constants */
    struct map runtime; /* struct d_code *, by name */
    struct d_fault_place *fault_places;
    size_t fault_place_count;
    struct d_code *codes; /* every function emitted, for freeing */
};

struct d_compiler *d_compiler_new(void);
void d_compiler_free(struct d_compiler *compiler);

/* Adds a text to the program, in order. The compiler keeps a copy, and reads it in d_compile(). */
struct d_source *d_compiler_add(struct d_compiler *compiler, enum d_origin origin, const char *name, const char *text);

enum d_pass {
    D_PASS_PARSE,
    D_PASS_CHECK,
    D_PASS_LOWER,
    D_PASS_EMIT
};

/* Runs the passes up to `last`, once. On failure it returns -1 and `diagnostic` says why. */
int d_compile(struct d_compiler *compiler, enum d_pass last);

/* For the passes. */

_Noreturn void d_fail(struct d_compiler *compiler, struct d_position position, const char *tag, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Calls `attempt`, and returns false, with the diagnostic set, if it fails. */
bool d_try(struct d_compiler *compiler, void (*attempt)(void *argument), void *argument);

/* Fails again with the diagnostic that d_try() caught. */
_Noreturn void d_fail_again(struct d_compiler *compiler);

/* Every recursion over user input goes between these two. */
void d_enter(struct d_compiler *compiler, struct d_position position);
void d_leave(struct d_compiler *compiler);

struct d_node *d_node_new(struct d_compiler *compiler, enum d_node_kind kind, struct d_position position);

/* The kernel's symbols, read when first wanted. If they cannot be, the table is empty and the compiler has why. */
const struct symbol_table *d_kernel_symbols(struct d_compiler *compiler);

/* A source for text of our own, which must outlive the compiler. */
struct d_source *d_builtin_source(struct d_compiler *compiler, const char *text);

/* The names that the text at a position defines. */
struct d_namespace *d_namespace_at(struct d_compiler *compiler, struct d_position position);

/* What a name means at a position, or NULL. */
struct d_name *d_name_find(struct d_compiler *compiler, struct d_position position, const char *name);

/* Makes room for one more element in an array in the arena that grows only this way. */
void *d_grow(struct d_compiler *compiler, void *array, size_t count, size_t size);

#define D_NOWHERE ((struct d_position){0})
#define D_NEW(compiler, type) ((type *)arena_new(&(compiler)->arena, sizeof(type)))
#define D_APPEND(compiler, array, count) \
    ((array) = d_grow(compiler, array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])
#define d_format(compiler, ...) arena_format(&(compiler)->arena, __VA_ARGS__)

static inline const char *d_copy(struct d_compiler *compiler, const char *text)
{
    return arena_copy(&compiler->arena, text, strlen(text));
}
