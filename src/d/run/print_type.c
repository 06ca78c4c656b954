/* print(): a value in the shape of a C initialiser, with its types. */
#include "base/escape.h"
#include "d/run/print.h"

struct walk {
    const struct d_printer *printer;
    struct buffer *out;
    const u8 *bytes;
    size_t size;
};

static void print_at(const struct walk *walk, struct d_type *type, u64 bit_offset, unsigned bit_width, int depth);

static void print_scalar(const struct walk *walk, const struct d_type *type, u64 bit_offset, unsigned bit_width)
{
    unsigned __int128 bits = 0;
    unsigned width = bit_width ? bit_width : type->size * 8;
    memcpy(&bits, walk->bytes + bit_offset / 8, (bit_offset % 8 + width + 7) / 8);
    u64 top = (u64)(bits >> bit_offset % 8) << (64 - width);
    u64 value = type->is_signed ? (u64)((s64)top >> (64 - width)) : top >> (64 - width);
    for (const struct d_enumerator *each = type->enumerators; each; each = each->next) {
        if (d_type_wrap(type, each->value) == value) {
            buffer_text(walk->out, each->name);
            return;
        }
    }
    buffer_format(walk->out, type->kind == D_POINTER ? "0x%llx" : type->is_signed ? "%lld" : "%llu", value);
}

static void start_line(const struct walk *walk, int depth)
{
    buffer_char(walk->out, '\n');
    buffer_repeat(walk->out, ' ', 4 * (size_t)depth);
}

/* Returns false, having said so, if the part was not recorded. */
static bool print_part(const struct walk *walk, const struct d_member *part, u64 base, int depth)
{
    u64 offset = base + part->bit_offset;
    u64 needed = d_is_record(part->type) || part->type->kind == D_ARRAY ? 0
                 : part->bit_width                                      ? part->bit_width
                                                                        : part->type->size * 8;
    start_line(walk, depth);
    if (offset + needed > walk->size * 8) {
        buffer_text(walk->out, "... (raise printsize to see more)");
        return false;
    }
    if (part->name)
        buffer_format(walk->out, ".%s = ", part->name);
    print_at(walk, part->type, offset, part->bit_width, depth);
    buffer_char(walk->out, ',');
    return true;
}

static void print_at(const struct walk *walk, struct d_type *type, u64 bit_offset, unsigned bit_width, int depth)
{
    struct d_compiler *compiler = walk->printer->names->compiler;
    const char *start = (const char *)walk->bytes + bit_offset / 8;
    size_t size = MINIMUM(type->size, walk->size - bit_offset / 8);
    buffer_format(walk->out, "(%s)", d_type_name(compiler, type));
    if (d_is_scalar(type)) {
        print_scalar(walk, type, bit_offset, bit_width);
    } else if (type->kind == D_FLOAT) {
        buffer_format(walk->out, "%Lg", d_datum_float(&(struct d_datum){type, start, size}));
    } else if (d_is_text(type)) {
        size_t length = type->kind == D_STRING ? strnlen(start, size) : size;
        while (length > 0 && !start[length - 1])
            length--;
        buffer_char(walk->out, '"');
        escape_c(walk->out, start, length);
        buffer_char(walk->out, '"');
    } else if (d_is_opaque(type)) {
        d_print_traced(walk->printer, &(struct d_datum){type, start, size});
    } else {
        d_type_complete(compiler, type);
        buffer_text(walk->out, " {");
        for (const struct d_member *member = type->members; member && print_part(walk, member, bit_offset, depth + 1);)
            member = member->next;
        for (u64 i = 0; type->kind == D_ARRAY && i < type->count && type->target->size; i++) {
            if (!print_part(walk, &(struct d_member){.type = type->target}, bit_offset + i * type->target->size * 8,
                            depth + 1))
                break;
        }
        start_line(walk, depth);
        buffer_char(walk->out, '}');
    }
}

void d_print_typed(const struct d_printer *printer, const struct d_datum *datum)
{
    struct walk walk = {printer, printer->out, datum->bytes, datum->size};
    if (!d_is_bulky(datum->type) && !d_is_text(datum->type) && datum->size < datum->type->size)
        buffer_text(printer->out, "... (raise printsize to see more)");
    else
        print_at(&walk, (struct d_type *)datum->type, 0, 0, 0);
    buffer_char(printer->out, '\n');
}
