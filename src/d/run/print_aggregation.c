/* Aggregations as text, laid out as DTrace lays them out. */
#include "d/run/print.h"

enum {
    BAR_WIDTH = 40
};

void d_print_bucket(struct buffer *out, const struct d_total *total, size_t bucket, bool shows_negatives)
{
    const struct d_aggregation *aggregation = total->aggregation;
    s64 bound = total->bounds[bucket];
    bool is_logarithmic = aggregation->function == D_LLQUANTIZE;
    if (aggregation->function != D_QUANTIZE && bucket == total->word_count - 1)
        buffer_format(out, ">= %lld", bound);
    else if (aggregation->function != D_QUANTIZE && bucket == 0)
        buffer_format(out, is_logarithmic ? "<= %lld" : "< %lld", bound + !is_logarithmic);
    else if (is_logarithmic && bound == 0 && aggregation->logarithmic.low > 0)
        buffer_format(out, shows_negatives ? "abs() < %lld" : "< %lld", total->bounds[bucket + 1]);
    else
        buffer_signed(out, bound);
}

/* What the lengths of bars are measured against. */
struct scale {
    long double whole;
    bool has_positive, has_negative;
};

static void add_to_scale(struct scale *scale, s64 count, bool zoomed)
{
    long double size = count < 0 ? -(long double)count : (long double)count;
    scale->whole = zoomed ? MAXIMUM(scale->whole, size / 0.95L) : scale->whole + size;
    scale->has_positive |= count > 0;
    scale->has_negative |= count < 0;
}

static void print_bar(struct buffer *out, const struct scale *scale, s64 count, s64 divisor)
{
    size_t left = !scale->has_negative ? 0 : scale->has_positive ? BAR_WIDTH / 2 : BAR_WIDTH;
    size_t side = count < 0 ? left : BAR_WIDTH - left;
    size_t length =
        count ? (size_t)((count < 0 ? -(long double)count : (long double)count) * side / scale->whole + 0.5L) : 0;
    buffer_char(out, ' ');
    buffer_repeat(out, ' ', left - (count < 0 ? length : 0));
    buffer_repeat(out, '@', count < 0 ? length : 0);
    buffer_char(out, '|');
    buffer_repeat(out, '@', count > 0 ? length : 0);
    buffer_repeat(out, ' ', BAR_WIDTH - left - (count > 0 ? length : 0));
    buffer_format(out, " %-9lld\n", count / divisor);
}

void d_print_histogram(const struct d_printer *printer, const struct d_total *total, const s64 *words)
{
    struct buffer *out = printer->out;
    size_t first = total->word_count, last = 0;
    struct scale scale = {0};
    for (size_t i = 0; words && i < total->word_count; i++) {
        add_to_scale(&scale, words[i], printer->options->aggzoom);
        first = words[i] ? MINIMUM(first, i) : first;
        last = words[i] ? i : last;
    }
    if (first > last)
        first = last = total->aggregation->function == D_LQUANTIZE
                           ? 1
                           : total->word_count / 2 + (total->aggregation->function == D_LLQUANTIZE);
    first -= first > 0;
    last += last + 1 < total->word_count;

    buffer_format(out, "\n%16s %41s %-9s\n", "value", "------------- Distribution -------------", "count");
    for (size_t i = first; i <= last; i++) {
        size_t start = out->length;
        d_print_bucket(out, total, i, total->bounds[first] < 0);
        d_print_pad(out, start, 16);
        print_bar(out, &scale, words ? words[i] : 0, total->divisor);
    }
}

/* `scale` is for agghist, and else NULL. */
static void print_row(const struct d_printer *printer, const struct d_rows *rows, const struct d_row *row,
                      const struct d_datum *keys, const struct scale *scale)
{
    for (size_t i = 0; i < rows->totals[0]->aggregation->keys.count; i++)
        d_print_key(printer, &keys[i]);
    if (scale) {
        print_bar(printer->out, scale, d_total_value(rows->totals[0], row->words[0]), rows->totals[0]->divisor);
        return;
    }
    for (size_t i = 0; i < rows->total_count; i++) {
        const struct d_total *total = rows->totals[i];
        if (total->bounds)
            d_print_histogram(printer, total, row->words[i]);
        else
            buffer_format(printer->out, " %16lld", d_total_value(total, row->words[i]) / total->divisor);
    }
    buffer_char(printer->out, '\n');
}

void d_print_rows(const struct d_printer *printer, const struct d_rows *rows, const struct d_format *format)
{
    const struct d_total *first = rows->totals[0];
    bool has_bars = printer->options->agghist && rows->total_count == 1 && !first->bounds;
    struct scale scale = {0};
    for (size_t i = 0; has_bars && i < rows->count; i++)
        add_to_scale(&scale, d_total_value(first, rows->items[i].words[0]), printer->options->aggzoom);

    for (const struct d_row *row = rows->items; row < rows->items + rows->count; row++) {
        struct d_datum keys[D_AGGREGATION_KEY_LIMIT];
        d_total_keys(first, row->key, keys);
        if (format)
            d_print_format(printer, format, keys, rows, row);
        else
            print_row(printer, rows, row, keys, has_bars ? &scale : NULL);
    }
}
