#include "d/run/names.h"

#include "d/runtime/shared.h"
#include "symbols/kernel_symbols.h"

static const struct symbol *kernel_symbol(struct d_names *names, u64 address)
{
    return names->compiler->options.noresolve ? NULL : symbol_table_at(d_kernel_symbols(names->compiler), address);
}

/* A frame without a name may be one of this run's own programs. */
static size_t tracer_frames(struct d_names *names, const u64 *words)
{
    size_t count = 0;
    for (size_t i = 0; i < D_TRACER_FRAMES; i++) {
        const struct symbol *symbol = kernel_symbol(names, words[i]);
        if (symbol && !kernel_symbols_is_tracer(symbol))
            break;
        count = symbol ? i + 1 : count;
    }
    return count;
}

size_t d_names_frames(struct d_names *names, const struct d_type *type, const u64 *words, const u64 **frames)
{
    size_t first = type->kind >= D_USER_STACK ? D_USER_WORDS : 0;
    if (type->kind == D_STACK)
        first = tracer_frames(names, words);
    *frames = words + first;
    if (type->kind != D_STACK && type->kind != D_USER_STACK)
        return 1;
    size_t count = 0;
    while (count < type->count && words[first + count])
        count++;
    return count;
}

/* The first symbol of a module stands for all of it. */
static u64 module_start(struct d_names *names, const struct symbol *symbol)
{
    const struct symbol *first = d_kernel_symbols(names->compiler)->symbols;
    while (first < symbol && (first->size == 0 || strcmp(first->module, symbol->module) != 0))
        first++;
    return first->address;
}

void d_names_canonical(struct d_names *names, const struct d_type *type, u64 *words)
{
    const struct symbol *symbol =
        type->kind == D_SYMBOL || type->kind == D_MODULE_NAME ? kernel_symbol(names, words[0]) : NULL;
    if (symbol)
        words[0] = type->kind == D_SYMBOL ? symbol->address : module_start(names, symbol);
    if (type->kind >= D_USER_STACK)
        d_user_names_canonical(&names->user, type, words);
    if (type->kind == D_STACK) {
        const u64 *frames;
        size_t size = d_names_frames(names, type, words, &frames) * sizeof(*frames);
        memmove(words, frames, size);
        memset((char *)words + size, 0, type->size - size);
    }
}

void d_names_print(struct d_names *names, struct buffer *out, const struct d_type *type, const u64 *words, u64 address)
{
    if (type->kind >= D_USER_STACK) {
        d_user_names_print(&names->user, out, type, words, address);
        return;
    }
    const struct symbol *symbol = kernel_symbol(names, address);
    if (!symbol)
        buffer_format(out, "0x%llx", address);
    else if (type->kind == D_MODULE_NAME)
        buffer_text(out, symbol->module);
    else
        kernel_symbols_print(out, d_kernel_symbols(names->compiler),
                             type->kind == D_SYMBOL ? symbol->address : address);
}
