/* kdump: print or convert a trace file. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "base/private_file.h"
#include "cmd/kdump/options.h"
#include "cmd/message.h"

/* With -l, a call that has not returned after this long is shown as unfinished. */
#define PATIENCE SECOND

/* The file is as private as the trace, and is never the trace itself. */
static int open_output(const struct options *options)
{
    struct error error;

    if (!options->output || options->format->own_files)
        return STDOUT_FILENO;
    if (private_file_is_input(options->output, options->input))
        message_fail("%s is the trace being read; write to another file", options->output);
    int fd = private_file_create(options->output, &error);
    if (fd < 0)
        message_fail("%s", error.text);
    return fd;
}

/* Warns of loss, unless `said` is still true of it. */
static void warn_of_losses(const struct dump *dump, struct dump_losses *said)
{
    struct buffer sentence = {0};

    if (memcmp(said, &dump->losses, sizeof(*said)) == 0)
        return;
    *said = dump->losses;
    dump_describe_losses(&sentence, said);
    message("warning: the trace is incomplete: %s", buffer_string(&sentence));
    buffer_free(&sentence);
}

int main(int argc, char *argv[])
{
    static struct options options;
    struct dump_losses said = {0};
    struct error error;
    int status = 0;

    options_parse(&options, argc, argv);
    signal(SIGPIPE, SIG_IGN);
    if (window_prepare(&options.selection.window, &options.input, 1, &error) < 0)
        message_fail("%s", error.text);
    struct trace_reader *reader = trace_reader_open(options.input, options.follow, &error);
    if (!reader)
        message_fail("%s", error.text);

    struct sink sink = {.fd = open_output(&options)};
    struct dump dump = {options.format, &options.selection, {&sink, options.output, &options.display}};
    if (dump_open(&dump, reader, &error) < 0)
        message_fail("%s", error.text);
    for (enum trace_step step; (step = dump_run(&dump)) != TRACE_END;) {
        if (step == TRACE_DAMAGE) {
            message("%s", trace_reader_damage(reader));
            status = STATUS_FAILURE;
        } else if (step == TRACE_IDLE && options.follow) {
            u64 now = io_clock(CLOCK_REALTIME) - trace_reader_position(reader)->wall_offset;

            dump_show_blocked(&dump, now, PATIENCE);
            warn_of_losses(&dump, &said);
        }
    }
    if (dump_close(&dump, &error) < 0)
        message_fail("%s", error.text);
    if (sink.text.write_error && sink.text.write_error != EPIPE)
        message_fail("cannot write %s: %s", options.output ? options.output : "standard output",
                     strerror(sink.text.write_error));
    warn_of_losses(&dump, &said);
    trace_reader_close(reader);
    filter_free(&options.selection.filter);
    buffer_free(&sink.text);
    return status;
}
