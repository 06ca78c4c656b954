/* Numbers as strace writes them. */
#include <time.h>

#include "abi/values.h"
#include "decode/value.h"

static void print_hex(struct buffer *out, u64 number)
{
    if (number)
        buffer_text(out, "0x");
    buffer_hex(out, number);
}

static void print_unknown(struct buffer *out, const struct abi_type *type, u64 number)
{
    const char *family = type->base ? type->base->unknown : type->unknown;

    print_hex(out, number);
    if (family)
        buffer_format(out, " /* %s%s */", family, *family == '?' ? "" : "???");
}

static void print_flags(struct buffer *out, const struct abi_type *type, enum abi_id abi, u64 number)
{
    size_t start = out->length;
    u64 rest = abi_flags_print(out, type, abi, number);

    if (out->length > start && rest) {
        buffer_char(out, '|');
        print_hex(out, rest);
    } else if (rest) {
        print_unknown(out, type, rest);
    } else if (out->length == start && (type->unknown || type->base)) {
        buffer_char(out, '0');
    }
}

static void print_mode(struct buffer *out, const struct abi_type *type, enum abi_id abi, u64 number)
{
    size_t start = out->length;
    u64 rest = abi_flags_print(out, type, abi, number);

    size_t digits = MAXIMUM(3, 1 + (66 - __builtin_clzll(rest | 1)) / 3);

    if (out->length > start)
        buffer_char(out, '|');
    while (digits-- > 0)
        buffer_char(out, (char)('0' + (digits < 22 ? rest >> 3 * digits & 7 : 0)));
}

static void print_device(struct buffer *out, u64 number)
{
    buffer_text(out, "makedev(");
    print_hex(out, (number >> 8 & 0xfff) | (number >> 32 & 0xfffff000));
    buffer_text(out, ", ");
    print_hex(out, (number & 0xff) | (number >> 12 & 0xffffff00));
    buffer_char(out, ')');
}

static void print_signal(struct buffer *out, u64 number)
{
    if (abi_signal_name(number))
        buffer_text(out, abi_signal_name(number));
    else
        buffer_signed(out, (s64)number);
}

static void print_limit(struct buffer *out, const struct abi_type *type, enum abi_id abi, u64 number)
{
    if (number == abi_type_narrow(type, abi, ~0ULL)) {
        buffer_text(out, abi_type_size(type, abi) == 8 ? "RLIM64_INFINITY" : "RLIM_INFINITY");
    } else if (number > KIB && number % KIB == 0) {
        buffer_unsigned(out, number / KIB);
        buffer_text(out, "*1024");
    } else {
        buffer_unsigned(out, number);
    }
}

static void print_wait_status(struct buffer *out, enum abi_id abi, u64 status)
{
    if ((status & 0xffff) == 0xffff) {
        buffer_text(out, "{WIFCONTINUED(s)");
    } else if ((status & 0xff) == 0x7f) {
        buffer_text(out, "{WIFSTOPPED(s) && WSTOPSIG(s) == ");
        print_signal(out, status >> 8 & 0x7f);
        buffer_text(out, status & 0x8000 ? " | 0x80" : "");
    } else if (status & 0x7f) {
        buffer_text(out, "{WIFSIGNALED(s) && WTERMSIG(s) == ");
        print_signal(out, status & 0x7f);
        buffer_text(out, status & 0x80 ? " && WCOREDUMP(s)" : "");
    } else {
        buffer_format(out, "{WIFEXITED(s) && WEXITSTATUS(s) == %llu", status >> 8 & 0xff);
    }
    buffer_char(out, '}');
    if (status >> 16) {
        buffer_char(out, '|');
        value_print_number(out, &type_ptrace_event, abi, status >> 16);
        buffer_text(out, "<<16");
    }
}

static void print_ioctl(struct buffer *out, u64 request)
{
    static const char *const directions[] = {"_IOC_NONE", "_IOC_WRITE", "_IOC_READ", "_IOC_READ|_IOC_WRITE"};

    buffer_format(out, "_IOC(%s, %#llx, %#llx, %#llx)", directions[request >> 30 & 3], request >> 8 & 0xff,
                  request & 0xff, request >> 16 & 0x3fff);
}

static void print_clone_flags(struct buffer *out, const struct abi_type *type, enum abi_id abi, u64 number)
{
    u64 signal = number & 0xff;

    if (number != signal || !signal)
        print_flags(out, type, abi, number - signal);
    if (number != signal && signal)
        buffer_char(out, '|');
    if (signal)
        print_signal(out, signal);
}

/* Whether the number has a name, which it then appends. */
static bool print_name(struct buffer *out, const struct abi_type *type, enum abi_id abi, u64 number)
{
    const char *name = abi_constant_name(type, abi, number);

    if (name)
        buffer_text(out, name);
    return name;
}

void value_print_number(struct buffer *out, const struct abi_type *type, enum abi_id abi, u64 number)
{
    switch (type->kind) {
    case KIND_DIRFD:
        if ((s64)number == ABI_AT_FDCWD)
            buffer_text(out, "AT_FDCWD");
        else
            buffer_signed(out, (s64)number);
        break;
    case KIND_SIGNAL:
        print_signal(out, number);
        break;
    case KIND_NAMED:
        if (!print_name(out, type, abi, number))
            buffer_signed(out, (s64)number);
        break;
    case KIND_UNSIGNED:
    case KIND_SIZE:
        buffer_unsigned(out, number);
        break;
    case KIND_POINTER:
        if (number)
            print_hex(out, number);
        else
            buffer_text(out, "NULL");
        break;
    case KIND_HEX:
        print_hex(out, type == &type_page_offset ? number << 12 : number);
        break;
    case KIND_UID:
    case KIND_GID:
        buffer_signed(out, number == abi_type_narrow(type, abi, ~0ULL) ? -1 : (s64)number);
        break;
    case KIND_MODE:
        print_mode(out, type, abi, number);
        break;
    case KIND_ENUM:
        if (!print_name(out, type, abi, number))
            print_unknown(out, type, number);
        break;
    case KIND_FLAGS:
        print_flags(out, type, abi, number);
        break;
    case KIND_DEVICE:
        print_device(out, number);
        break;
    case KIND_LIMIT:
        print_limit(out, type, abi, number);
        break;
    case KIND_WAIT_STATUS:
        print_wait_status(out, abi, number);
        break;
    case KIND_IOCTL:
        if (!print_name(out, type, abi, number))
            print_ioctl(out, number);
        break;
    case KIND_CLONE_FLAGS:
        print_clone_flags(out, type, abi, number);
        break;
    case KIND_QUOTA_COMMAND:
        buffer_text(out, "QCMD(");
        if (!print_name(out, type, abi, number >> 8))
            print_unknown(out, type, number >> 8);
        buffer_text(out, ", ");
        value_print_number(out, &type_quota_type, abi, number & 0xff);
        buffer_char(out, ')');
        break;
    case KIND_IO_PRIORITY:
        buffer_text(out, "IOPRIO_PRIO_VALUE(");
        if (!print_name(out, type, abi, number >> 13))
            print_unknown(out, type, number >> 13);
        buffer_format(out, ", %llu)", number & 0x1fff);
        break;
    default:
        buffer_signed(out, (s64)number);
    }
}

void value_print_date(struct buffer *out, s64 seconds, u64 fraction, unsigned digits)
{
    time_t time = seconds;
    struct tm local;
    char text[64];

    if (!localtime_r(&time, &local))
        return;
    buffer_add(out, text, strftime(text, sizeof(text), "%FT%T", &local));
    if (fraction) {
        buffer_char(out, '.');
        buffer_padded(out, fraction, digits, '0');
    }
    buffer_add(out, text, strftime(text, sizeof(text), "%z", &local));
}
