/* Sets, directory entries, siginfo and other memory that no table can describe. */
#include "decode/making.h"

static bool span_bit(struct span span, size_t bit)
{
    return span.bytes[bit / 8] >> bit % 8 & 1;
}

static size_t span_count_bits(struct span span)
{
    size_t count = 0;

    for (size_t i = 0; i < span.length; i++)
        count += __builtin_popcount((u8)span.bytes[i]);
    return count;
}

static struct value *make_sigset(const struct value_maker *maker, struct span span)
{
    struct value *set = make_value(maker, VALUE_ARRAY, VALUE_SPACED | VALUE_WHOLE);
    bool complete = maker->style == STYLE_COMPLETE;

    span = span_part(span, 0, (ABI_SIGNAL_LIMIT - 1) / 8);
    bool inverted = !complete && span.length && span_count_bits(span) >= span.length * 8 * 2 / 3;
    for (size_t bit = 0; bit < 8 * span.length; bit++)
        if (span_bit(span, bit) != inverted)
            value_add(set, NULL, make_word(maker, abi_signal_name(bit + 1) + (complete ? 0 : strlen("SIG"))));
    return value_wrap(set, inverted ? "~" : NULL, NULL);
}

static struct value *make_bit_set(const struct value_maker *maker, const struct abi_type *type, struct span span,
                                  size_t limit)
{
    struct value *set = make_value(maker, VALUE_ARRAY, VALUE_SPACED | VALUE_WHOLE);

    for (size_t bit = 0; bit < MINIMUM(8 * span.length, limit); bit++)
        if (span_bit(span, bit))
            value_add(set, NULL, make_number(maker, type, bit));
    return set;
}

static struct value *make_entry(const struct value_maker *maker, struct span span, bool wide)
{
    struct value *entry = make_value(maker, VALUE_STRUCTURE, 0);
    size_t word = wide ? 8 : abi_word_size(maker->abi);

    value_add_number(maker, entry, "d_ino", wide ? &type_u64 : &type_ulong, span, 0);
    value_add_number(maker, entry, "d_off", wide ? &type_u64 : &type_ulong, span, word);
    value_add_number(maker, entry, "d_reclen", &type_u16, span, 2 * word);
    if (wide)
        value_add_number(maker, entry, "d_type", &type_directory_entry_type, span, 2 * word + 2);
    value_add(entry, "d_name", make_string(maker, span_from(span, 2 * word + 2 + wide)));
    if (!wide)
        value_add_number(maker, entry, "d_type", &type_directory_entry_type, span, span.length - 1);
    return entry;
}

/* In brief, only `number` is filled in: how many there are. */
static struct value *make_entries(const struct value_maker *maker, struct span span, bool wide)
{
    struct value *entries = make_value(maker, VALUE_ARRAY, VALUE_WHOLE);
    size_t length_offset = 2 * (size_t)(wide ? 8 : abi_word_size(maker->abi));

    for (size_t length;
         (length = span_number(maker, span, length_offset, &type_u16)) > length_offset + 2 && length <= span.length;
         span = span_from(span, length)) {
        entries->number++;
        if (maker->style != STYLE_BRIEF)
            value_add(entries, NULL, make_entry(maker, span_part(span, 0, length), wide));
    }
    return entries;
}

static struct value *make_capabilities(const struct value_maker *maker, u64 bits)
{
    struct buffer text = {0};

    for (u64 bit = 0; bit < 64; bit++) {
        const char *name = abi_constant_name(&type_capability, maker->abi, bit);

        if (bits >> bit & 1 && name) {
            buffer_format(&text, "%s1<<%s", text.length ? "|" : "", name);
            bits &= ~(1ULL << bit);
        }
    }
    if (bits || !text.length)
        buffer_format(&text, "%s%#llx", text.length ? "|" : "", bits);
    struct value *word = make_word(maker, arena_copy(maker->arena, text.data, text.length));
    buffer_free(&text);
    return word;
}

/* The low halves of the three sets come first, and version 1 has only those. */
static struct value *make_capability_data(const struct value_maker *maker, struct span span)
{
    static const char *const names[] = {"effective", "permitted", "inheritable"};
    const u32 version_1 = 0x19980330;
    const struct blob *header = call_blob_of_type(maker->call, BLOB_CAPABILITY_HEADER, 0);
    struct value *data = make_value(maker, VALUE_STRUCTURE, 0);

    if (header && span_number(maker, span_of(header), 0, &type_uint) == version_1)
        span = span_part(span, 0, 12);
    for (size_t i = 0; i < COUNT_OF(names) && span.length >= 12; i++) {
        u64 low = span_number(maker, span, 4 * i, &type_uint), high = span_number(maker, span, 12 + 4 * i, &type_uint);

        value_add(data, names[i], make_capabilities(maker, high << 32 | low));
    }
    return data;
}

static void add_sender(const struct value_maker *maker, struct value *info, struct span fields)
{
    value_add_number(maker, info, "si_pid", &type_pid, fields, 0);
    value_add_number(maker, info, "si_uid", &type_uid32, fields, 4);
}

static void add_payload(const struct value_maker *maker, struct value *info, struct span fields, bool always)
{
    if (!always && !span_number(maker, fields, 8, &type_pointer))
        return;
    value_add_number(maker, info, "si_int", &type_int, fields, 8);
    value_add_number(maker, info, "si_ptr", &type_pointer, fields, 8);
}

static void add_ticks(const struct value_maker *maker, struct value *info, const char *name, struct span field)
{
    struct value *ticks = value_add_number(maker, info, name, &type_ulong, field, 0);

    if (ticks->number)
        ticks->after = arena_format(maker->arena, " /* %llu.%02llu s */", ticks->number / 100, ticks->number % 100);
}

static void add_band(const struct value_maker *maker, struct value *info, struct span fields)
{
    value_add_number(maker, info, "si_band", &type_long, fields, 0);
    value_add_number(maker, info, "si_fd", &type_int, fields, abi_word_size(maker->abi));
}

static void add_refused_call(const struct value_maker *maker, struct value *info, struct span fields)
{
    size_t word = abi_word_size(maker->abi);

    value_add_number(maker, info, "si_call_addr", &type_pointer, fields, 0);
    u64 number = value_add_number(maker, info, "si_syscall", &type_uint, fields, word)->number;
    u64 architecture = value_add_number(maker, info, "si_arch", &type_audit_architecture, fields, word + 4)->number;
    const struct abi_call *call = abi_call(abi_of_audit((u32)architecture), (u32)number);
    if (call && maker->style != STYLE_COMPLETE)
        value_replace(info, "si_syscall", value_wrap(make_word(maker, call->name), "__NR_", NULL));
}

static void add_kernel_fields(const struct value_maker *maker, struct value *info, struct span fields, u64 signal,
                              s32 code)
{
    size_t word = abi_word_size(maker->abi);

    if (signal == ABI_SIGCHLD) {
        add_sender(maker, info, fields);
        value_add_number(maker, info, "si_status", code == ABI_CLD_EXITED ? &type_int : &type_signal, fields, 8);
        add_ticks(maker, info, "si_utime", span_from(fields, 8 + word));
        add_ticks(maker, info, "si_stime", span_from(fields, 8 + 2 * word));
    } else if (signal == ABI_SIGSEGV || signal == ABI_SIGBUS || signal == ABI_SIGILL || signal == ABI_SIGFPE ||
               signal == ABI_SIGTRAP) {
        value_add_number(maker, info, "si_addr", &type_pointer, fields, 0);
    } else if (signal == ABI_SIGIO && code != ABI_SI_KERNEL) {
        add_band(maker, info, fields);
    } else if (signal == ABI_SIGSYS) {
        add_refused_call(maker, info, fields);
    } else {
        if (span_number(maker, fields, 0, &type_u64))
            add_sender(maker, info, fields);
        add_payload(maker, info, fields, false);
    }
}

struct value *value_of_siginfo(const struct value_maker *maker, const char *bytes, size_t length)
{
    struct span span = {bytes, length}, fields = span_from(span, ALIGN_UP(12, abi_word_size(maker->abi)));
    struct value *info = make_value(maker, VALUE_STRUCTURE, 0);
    u64 signal = span_number(maker, span, 0, &type_signal), error = span_number(maker, span, 4, &type_int);
    s32 code = (s32)span_number(maker, span, 8, &type_int);
    const char *code_name = abi_signal_code_name(signal, code);

    if (!signal || !fields.length)
        return info;
    value_add(info, "si_signo", make_number(maker, &type_signal, signal));
    value_add(info, "si_code", code_name ? make_word(maker, code_name) : make_number(maker, &type_hex32, (u32)code));
    if (error)
        value_add(info, "si_errno",
                  abi_errno_name(error) ? make_word(maker, abi_errno_name(error))
                                        : make_number(maker, &type_int, error));
    if (code > 0) {
        add_kernel_fields(maker, info, fields, signal, code);
    } else if (code == ABI_SI_TIMER) {
        value_add_number(maker, info, "si_timerid", &type_hex32, fields, 0);
        value_add_number(maker, info, "si_overrun", &type_int, fields, 4);
        add_payload(maker, info, fields, true);
    } else if (code == ABI_SI_SIGIO) {
        add_band(maker, info, fields);
    } else {
        add_sender(maker, info, fields);
        if (code != ABI_SI_USER && code != ABI_SI_TKILL)
            add_payload(maker, info, fields, false);
    }
    return info;
}

struct value *make_special(const struct value_maker *maker, const struct abi_type *type, struct span span)
{
    switch (type->blob) {
    case BLOB_ARGUMENTS:
    case BLOB_ENVIRONMENT:
    case BLOB_FRAMES:
    case BLOB_REAL_PATH:
        return value_of_strings(maker, span.bytes, span.length);
    case BLOB_SIGSET:
        return make_sigset(maker, span);
    case BLOB_SIGINFO:
        return value_of_siginfo(maker, span.bytes, span.length);
    case BLOB_FD_SET:
        return make_bit_set(maker, &type_fd, span,
                            call_has_arguments(maker->call) ? call_argument(maker->call, 0) : ~0UL);
    case BLOB_CPU_SET:
        return make_bit_set(maker, &type_uint, span, ~0UL);
    case BLOB_DIRENTS:
    case BLOB_DIRENTS64:
        return make_entries(maker, span, type->blob == BLOB_DIRENTS64);
    case BLOB_CAPABILITY_DATA:
        return make_capability_data(maker, span);
    case BLOB_SOCKADDR:
        return make_sockaddr(maker, span);
    case BLOB_CONTROL:
        return make_control(maker, span);
    case BLOB_OPTION_VALUE:
        return make_option_value(maker, span);
    case BLOB_IFREQ:
        return make_ifreq(maker, span);
    default:
        return make_text(maker, span, VALUE_BINARY);
    }
}
