#include "d/format.h"

#include <ctype.h>

enum {
    POINTER_DIGITS = 16
};

struct scanner {
    struct d_compiler *compiler;
    struct d_position position;
    const char *at;
    size_t number; /* of the conversion, from 1 */
};

static _Noreturn void refuse(const struct scanner *scanner, const char *reason)
{
    d_fail(scanner->compiler, scanner->position, "D_SYNTAX", "format conversion #%zu %s", scanner->number, reason);
}

static void scan_flags(struct scanner *scanner, struct d_conversion *conversion)
{
    static const char letters[] = "#0-+ '@";
    bool *const flags[] = {&conversion->alternate, &conversion->zero,    &conversion->left,          &conversion->plus,
                           &conversion->space,     &conversion->grouped, &conversion->of_aggregation};
    for (const char *letter; *scanner->at && (letter = strchr(letters, *scanner->at)); scanner->at++)
        *flags[letter - letters] = true;
}

static int scan_number(struct scanner *scanner, bool *dynamic)
{
    int number = 0;
    if (*scanner->at == '?') {
        scanner->at++;
        return POINTER_DIGITS;
    }
    *dynamic = *scanner->at == '*';
    scanner->at += *dynamic;
    for (; isdigit((u8)*scanner->at); scanner->at++) {
        number = number * 10 + (*scanner->at - '0');
        if (number > D_WIDTH_LIMIT)
            refuse(scanner, "has a width or precision above 65535");
    }
    if (*scanner->at == '$')
        refuse(scanner, "uses the unsupported %n$ form");
    if (*scanner->at == '*' || (*dynamic && number))
        refuse(scanner, "has more than one width or precision");
    return number;
}

static void scan_conversion(struct scanner *scanner, struct d_conversion *conversion)
{
    scan_flags(scanner, conversion);
    conversion->width = scan_number(scanner, &conversion->dynamic_width);
    scan_flags(scanner, conversion);
    if (*scanner->at == '.') {
        scanner->at++;
        conversion->precision = scan_number(scanner, &conversion->dynamic_precision);
        scan_flags(scanner, conversion);
    }
    size_t halves = strspn(scanner->at, "h");
    conversion->size = halves == 1 ? 2 : halves == 2;
    conversion->wide = *scanner->at == 'w';
    size_t prefix = conversion->wide ? 1 : halves ? halves : strspn(scanner->at, "lL");
    scanner->at += prefix;

    conversion->letter = *scanner->at;
    if (!conversion->letter)
        refuse(scanner, "has no letter before the end of the format");
    if (conversion->letter == '%')
        refuse(scanner, "cannot be combined with other format flags: %%");
    if (prefix > 2 || !strchr(conversion->wide ? "cs" : "aAcCdeEfgGikopsSTuxXY", conversion->letter))
        refuse(scanner,
               d_format(scanner->compiler, "is invalid: no conversion is spelled with '%c'", conversion->letter));
    scanner->at++;
}

struct d_format *d_format_parse(struct d_compiler *compiler, const struct d_node *text)
{
    struct d_format *format = D_NEW(compiler, struct d_format);
    struct scanner scanner = {compiler, text->position, text->text};
    while (*scanner.at) {
        struct d_conversion *part = D_APPEND(compiler, format->parts, format->count);
        *part = (struct d_conversion){.text = scanner.at, .length = strcspn(scanner.at, "%"), .precision = -1};
        scanner.at += part->length;
        if (!*scanner.at)
            break;
        if (*++scanner.at == '%') {
            part->length++;
            scanner.at++;
        } else {
            scanner.number++;
            scan_conversion(&scanner, part);
        }
    }
    return format;
}

const char *d_conversion_mismatch(const struct d_conversion *conversion, const struct d_type *type)
{
    switch (conversion->letter) {
    case 's':
    case 'S':
        if (conversion->wide)
            return type->kind == D_ARRAY && d_is_integer(type->target) && type->target->size == 4 ? NULL : "wchar_t []";
        return d_is_text(type) ? NULL : "char [] or string (or use stringof)";
    case 'a':
        return d_is_scalar(type) || type->kind == D_SYMBOL || type->kind == D_MODULE_NAME ? NULL : "pointer or symbol";
    case 'A':
        return d_is_scalar(type) || type->kind > D_USER_STACK ? NULL : "pointer or user symbol";
    case 'k':
        return type->kind == D_STACK || type->kind == D_USER_STACK ? NULL : "stack";
    case 'p':
    case 'x':
    case 'X':
        return d_is_scalar(type) ? NULL : "pointer or integer";
    default:
        if (strchr("eEfgG", conversion->letter))
            return type->kind == D_FLOAT ? NULL : "floating-point";
        return d_is_integer(type) ? NULL : "char, short, int, long, or long long";
    }
}
