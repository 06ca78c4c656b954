#include "d/compiler.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "d/check/check.h"
#include "d/emit/emit.h"
#include "d/library.h"
#include "d/lower.h"
#include "d/syntax/parse.h"
#include "symbols/kernel_symbols.h"

const char *const d_operator_names[] = {
    "+", "-",  "*", "/",  "%",  "&",  "|",  "^", "<<", ">>", "==", "!=",
    "<", "<=", ">", ">=", "&&", "||", "^^", "",  "-",  "+",  "~",  "!",
};

struct d_compiler *d_compiler_new(void)
{
    struct d_compiler *compiler = memory_new(sizeof(*compiler));
    compiler->clauses_end = &compiler->clauses;
    compiler->enablings_end = &compiler->enablings;
    compiler->variables_end = &compiler->variables;
    compiler->aggregations_end = &compiler->aggregations;
    d_options_init(&compiler->options);
    return compiler;
}

void d_compiler_free(struct d_compiler *compiler)
{
    if (!compiler)
        return;
    struct map *maps[] = {
        &compiler->library.names,
        &compiler->library.tags,
        &compiler->script.names,
        &compiler->script.tags,
        &compiler->externals,
        &compiler->assigned,
        &compiler->loaded,
        &compiler->used_arguments,
        &compiler->probes,
        &compiler->hooks,
        &compiler->aggregation_names,
        &compiler->provider_data,
        &compiler->constant_offsets,
        &compiler->runtime,
    };
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    d_codes_free(compiler->codes);
    file_cache_free(&compiler->files);
    buffer_free(&compiler->constants);
    symbol_table_free(&compiler->kernel_symbols);
    d_kernel_types_free(&compiler->kernel);
    d_options_free(&compiler->options);
    arena_free(&compiler->arena);
    free(compiler);
}

struct d_source *d_compiler_add(struct d_compiler *compiler, enum d_origin origin, const char *name, const char *text)
{
    struct d_source **end = &compiler->sources;
    while (*end)
        end = &(*end)->next;
    *end = D_NEW(compiler, struct d_source);
    **end = (struct d_source){
        .origin = origin,
        .name = d_copy(compiler, name),
        .text = d_copy(compiler, text),
        .last_field = D_NAME,
    };
    return *end;
}

static void parse(struct d_compiler *compiler)
{
    d_types_init(compiler);
    d_library_load(compiler);
    for (struct d_source *source = compiler->sources; source; source = source->next) {
        if (compiler->options.cpp && source->origin == D_FROM_SCRIPT)
            d_preprocess(compiler, source);
        d_parse(compiler, source);
    }
    for (size_t i = 1; i < compiler->argument_count && !compiler->options.argref; i++) {
        if (!map_find_number(&compiler->used_arguments, i))
            d_fail(compiler, (struct d_position){compiler->sources, D_WHOLE_SOURCE}, "D_MACRO_UNUSED",
                   "extraneous argument '%s' ($%zu is not referenced)", compiler->arguments[i], i);
    }
}

struct request {
    struct d_compiler *compiler;
    enum d_pass last;
};

static void run_passes(void *argument)
{
    static void (*const passes[])(struct d_compiler *) = {parse, d_check, d_lower, d_emit};
    const struct request *request = argument;
    for (size_t pass = 0; pass < COUNT_OF(passes) && pass <= request->last; pass++)
        passes[pass](request->compiler);
}

int d_compile(struct d_compiler *compiler, enum d_pass last)
{
    return d_try(compiler, run_passes, &(struct request){compiler, last}) ? 0 : -1;
}

bool d_try(struct d_compiler *compiler, void (*attempt)(void *argument), void *argument)
{
    jmp_buf escape;
    jmp_buf *outer = compiler->escape;
    unsigned nesting = compiler->nesting;
    compiler->escape = &escape;
    if (setjmp(escape)) {
        compiler->escape = outer;
        compiler->nesting = nesting;
        return false;
    }
    attempt(argument);
    compiler->escape = outer;
    return true;
}

void d_fail_again(struct d_compiler *compiler)
{
    longjmp(*compiler->escape, 1);
}

void d_fail(struct d_compiler *compiler, struct d_position position, const char *tag, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (position.source && position.source->origin == D_FROM_BUILTIN && compiler->blame.source)
        position = compiler->blame;
    compiler->diagnostic = (struct d_diagnostic){tag, d_copy(compiler, text), position};
    d_fail_again(compiler);
}

void d_enter(struct d_compiler *compiler, struct d_position position)
{
    if (++compiler->nesting > D_NESTING_LIMIT)
        d_fail(compiler, position, "D_LIMIT", "nested more than %d deep", D_NESTING_LIMIT);
}

void d_leave(struct d_compiler *compiler)
{
    compiler->nesting--;
}

struct d_node *d_node_new(struct d_compiler *compiler, enum d_node_kind kind, struct d_position position)
{
    if (++compiler->node_count > D_NODE_LIMIT)
        d_fail(compiler, position, "D_LIMIT", "the program has more than %d terms, with its inlines expanded",
               D_NODE_LIMIT);
    struct d_node *node = D_NEW(compiler, struct d_node);
    node->kind = kind;
    node->position = position;
    return node;
}

const struct symbol_table *d_kernel_symbols(struct d_compiler *compiler)
{
    if (!compiler->kernel_symbols_tried)
        kernel_symbols_load(&compiler->kernel_symbols, &compiler->kernel_symbols_error);
    compiler->kernel_symbols_tried = true;
    return &compiler->kernel_symbols;
}

struct d_source *d_builtin_source(struct d_compiler *compiler, const char *text)
{
    struct d_source *source = D_NEW(compiler, struct d_source);
    *source = (struct d_source){.origin = D_FROM_BUILTIN, .name = "library", .text = text, .last_field = D_NAME};
    return source;
}

struct d_namespace *d_namespace_at(struct d_compiler *compiler, struct d_position position)
{
    return position.source->origin == D_FROM_BUILTIN ? &compiler->library : &compiler->script;
}

struct d_name *d_name_find(struct d_compiler *compiler, struct d_position position, const char *name)
{
    struct d_name *found = map_find(&d_namespace_at(compiler, position)->names, name, strlen(name));
    return found ? found : map_find(&compiler->library.names, name, strlen(name));
}

void *d_grow(struct d_compiler *compiler, void *array, size_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *larger = arena_new(&compiler->arena, MAXIMUM(count * 2, 1) * size);
    return count ? memcpy(larger, array, count * size) : larger;
}
