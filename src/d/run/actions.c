/* What the consumer does for each kind of action. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/safe_path.h"
#include "d/run/consumer.h"
#include "output/json.h"

struct performance {
    struct d_consumer *consumer;
    const struct d_action *action;
    const struct d_datum *values;
    struct d_total *total; /* the first aggregation that it names */
};

void d_consumer_write_flame(struct d_consumer *consumer)
{
    struct buffer text = {0};
    if (consumer->compiler->options.oformat == D_OUTPUT_FOLDED)
        flame_print_folded(&text, &consumer->flame);
    else
        flame_print_svg(&text, &consumer->flame, consumer->compiler->sources->name);
    if (buffer_flush(&text, consumer->session->output) < 0) {
        error_set(&consumer->error, "cannot write the output: %s", strerror(text.write_error));
        consumer->has_failed = true;
    }
    buffer_free(&text);
    flame_free(&consumer->flame);
}

void d_consumer_print_totals(struct d_consumer *consumer, struct d_total **totals, size_t count,
                             const struct d_format *format)
{
    struct d_rows rows = {totals, count};
    struct d_printer printer = consumer->printer;
    d_rows_sort(&rows, printer.options);
    if (consumer->is_json) {
        printer.out = &consumer->later;
        d_json_rows(&printer, &rows);
    } else if (printer.options->oformat >= D_OUTPUT_FOLDED) {
        d_flame_rows(&printer, &rows, &consumer->flame);
        if (printer.options->oformat == D_OUTPUT_FOLDED)
            d_consumer_write_flame(consumer);
    } else {
        d_print_rows(&printer, &rows, format);
    }
    for (size_t i = 0; i < count; i++)
        totals[i]->was_printed = true;
    d_rows_free(&rows);
}

/* Starts an element of a JSON record's "output". */
static void start_element(struct d_consumer *consumer)
{
    struct buffer *out = &consumer->out;
    buffer_repeat(out, ',', out->data[out->length - 1] != '[');
}

/* A message in the middle of a JSON line would break it where the two streams are one, so it does not flush. */
static void complain(struct d_consumer *consumer, char *text)
{
    if (consumer->is_json)
        consumer->session->report(text);
    else
        d_consumer_report(consumer, NULL, "%s", text);
    free(text);
}

/* The formatted text, untouched by escapes. The caller frees it. */
static struct buffer formatted(const struct performance *performance)
{
    struct buffer text = {0};
    struct d_printer printer = performance->consumer->printer;
    printer.out = &text;
    printer.escapes = false;
    d_print_format(&printer, performance->action->format, performance->values, NULL, NULL);
    buffer_string(&text);
    return text;
}

static void perform_trace(const struct performance *performance)
{
    struct d_consumer *consumer = performance->consumer;
    struct d_datum value = performance->values[0];
    bool is_memory = performance->action->kind == D_ACTION_TRACEMEM;
    if (is_memory && performance->action->values.count > 1)
        value.size = MINIMUM(value.size, d_datum_word(&performance->values[1]));
    if (consumer->is_json) {
        start_element(consumer);
        d_json_datum(&consumer->printer, &value);
    } else if (is_memory) {
        d_print_bytes(&consumer->printer, value.bytes, value.size);
    } else {
        d_print_traced(&consumer->printer, &value);
    }
}

static void write_json_text(const struct performance *performance, struct buffer *text, size_t value_count)
{
    struct d_consumer *consumer = performance->consumer;
    start_element(consumer);
    buffer_text(&consumer->out, "{\"text\":");
    json_bytes(&consumer->out, buffer_string(text), text->length);
    buffer_text(&consumer->out, ",\"values\":[");
    for (size_t i = 0; i < value_count; i++) {
        start_element(consumer);
        d_json_datum(&consumer->printer, &performance->values[i]);
    }
    buffer_text(&consumer->out, "]}");
    buffer_free(text);
}

static void perform_print(const struct performance *performance)
{
    struct buffer text = {0};
    struct d_printer printer = performance->consumer->printer;
    struct d_datum value = performance->values[0];
    if (performance->consumer->is_json)
        printer.out = &text;
    if (performance->action->values.count > 1) {
        buffer_format(printer.out, "0x%llx = *", d_datum_word(&value));
        value = (struct d_datum){value.type->target, performance->values[1].bytes, performance->values[1].size};
    }
    d_print_typed(&printer, &value);
    if (performance->consumer->is_json)
        write_json_text(performance, &text, 0);
}

static void perform_printf(const struct performance *performance)
{
    if (!performance->consumer->is_json) {
        d_print_format(&performance->consumer->printer, performance->action->format, performance->values, NULL, NULL);
        return;
    }
    struct buffer text = formatted(performance);
    write_json_text(performance, &text, performance->action->values.count);
}

static void perform_printa(const struct performance *performance)
{
    struct d_consumer *consumer = performance->consumer;
    const struct d_action *action = performance->action;
    struct d_total **totals = memory_new(action->aggregation_count * sizeof(struct d_total *));
    for (size_t i = 0; i < action->aggregation_count; i++)
        totals[i] = &consumer->totals.items[action->aggregations[i]->id];
    if (!action->format && consumer->compiler->options.oformat == D_OUTPUT_TEXT)
        buffer_char(&consumer->out, '\n');
    d_consumer_print_totals(consumer, totals, action->aggregation_count, action->format);
    free(totals);
}

/* The command's output goes where ours does, unless that is JSON. */
static void perform_system(const struct performance *performance)
{
    struct d_consumer *consumer = performance->consumer;
    struct buffer command = formatted(performance);
    if (!consumer->is_json)
        buffer_flush(&consumer->out, consumer->output);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, consumer->is_json ? STDERR_FILENO : consumer->output, STDOUT_FILENO);
    pid_t child;
    int failure = posix_spawn(&child, "/bin/sh", &actions, NULL, (char *[]){"sh", "-c", command.data, NULL}, environ);
    if (failure)
        complain(consumer, memory_format("system(\"%s\") failed: %s", command.data, strerror(failure)));
    while (!failure && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    posix_spawn_file_actions_destroy(&actions);
    buffer_free(&command);
}

/* A JSON line that has been started goes whole to the new file. */
static void flush_whole_lines(struct d_consumer *consumer)
{
    struct buffer *out = &consumer->out;
    const char *end = consumer->is_json ? memrchr(out->data, '\n', out->length) : NULL;
    size_t whole = !consumer->is_json ? out->length : end ? (size_t)(end + 1 - out->data) : 0;
    size_t rest = out->length - whole;
    out->length = whole;
    buffer_flush(out, consumer->output);
    if (rest)
        memmove(out->data, out->data + whole, rest);
    out->length = rest;
}

static void perform_freopen(const struct performance *performance)
{
    struct d_consumer *consumer = performance->consumer;
    struct buffer path = formatted(performance);
    int original = consumer->session->output;
    struct error error = {0};
    int file =
        *path.data ? safe_path_open(path.data, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666, &error) : original;
    if (file < 0) {
        complain(consumer, memory_format("couldn't freopen() \"%s\": %s", path.data, error.text));
    } else {
        flush_whole_lines(consumer);
        if (consumer->output != original)
            close(consumer->output);
        consumer->output = file;
        consumer->printer.escapes = isatty(file);
    }
    buffer_free(&path);
}

/* A pipe or a terminal cannot be truncated, and is left alone. */
static void perform_ftruncate(const struct performance *performance)
{
    flush_whole_lines(performance->consumer);
    if (ftruncate(performance->consumer->output, 0) == 0)
        lseek(performance->consumer->output, 0, SEEK_SET);
}

static void perform_setopt(const struct performance *performance)
{
    const char *name = performance->values[0].bytes;
    const char *value = performance->action->values.count > 1 ? performance->values[1].bytes : NULL;
    struct error error;
    if (d_options_set(&performance->consumer->compiler->options, name, value, true, &error) < 0)
        complain(performance->consumer,
                 memory_format("couldn't set option \"%s\" to \"%s\": %s", name, value ? value : "", error.text));
}

static void perform_change(const struct performance *performance)
{
    s64 number = performance->action->values.count ? (s64)d_datum_word(&performance->values[0]) : 0;
    enum d_action_kind kind = performance->action->kind;
    if (kind == D_ACTION_CLEAR)
        d_total_clear(performance->total);
    else if (kind == D_ACTION_TRUNC)
        d_total_truncate(performance->total, number);
    else if (kind == D_ACTION_NORMALIZE && number <= 0)
        complain(performance->consumer, memory_format("normalize(%s, %lld) is ignored: the factor must be positive",
                                                      performance->total->aggregation->name, number));
    else
        performance->total->divisor = kind == D_ACTION_NORMALIZE ? number : 1;
}

void d_perform(struct d_consumer *consumer, const struct d_action *action, const char *record)
{
    static void (*const performers[])(const struct performance *) = {
        [D_ACTION_TRACE] = perform_trace,        [D_ACTION_TRACEMEM] = perform_trace,
        [D_ACTION_PRINT] = perform_print,        [D_ACTION_PRINTF] = perform_printf,
        [D_ACTION_PRINTA] = perform_printa,      [D_ACTION_SYSTEM] = perform_system,
        [D_ACTION_FREOPEN] = perform_freopen,    [D_ACTION_SETOPT] = perform_setopt,
        [D_ACTION_CLEAR] = perform_change,       [D_ACTION_FTRUNCATE] = perform_ftruncate,
        [D_ACTION_TRUNC] = perform_change,       [D_ACTION_NORMALIZE] = perform_change,
        [D_ACTION_DENORMALIZE] = perform_change, [D_ACTION_EXIT] = NULL,
    };
    struct performance performance = {consumer, action, consumer->values};
    for (size_t i = 0; i < action->values.count; i++) {
        const struct d_slot *slot = &action->values.slots[i];
        bool is_literal = slot->value->kind == D_NODE_STRING || slot->value->kind == D_NODE_INTEGER;
        consumer->values[i] = (struct d_datum){slot->type, record + slot->offset, slot->size, is_literal};
    }
    for (size_t i = action->aggregation_count; i-- > 0;) {
        performance.total = &consumer->totals.items[action->aggregations[i]->id];
        u64 generation = ((const u64 *)(record + action->cuts_offset))[i];
        consumer->has_failed |=
            d_totals_advance(&consumer->totals, performance.total, generation, &consumer->error) < 0;
    }
    if (performers[action->kind])
        performers[action->kind](&performance);
}
