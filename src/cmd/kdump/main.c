/* kdump: print or convert a trace file. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "cmd/kdump/options.h"
#include "cmd/message.h"

/* With -l, a call that has not returned after this long is shown as unfinished. */
#define PATIENCE SECOND

/* The file is as private as the trace, and is never the trace itself. */
static int open_output(const struct options *options)
{
    struct stat input, output;

    if (!options->output || options->format->own_files)
        return STDOUT_FILENO;
    int fd = open(options->output, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (fd < 0 || fstat(fd, &output) < 0)
        message_fail("cannot write %s: %s", options->output, strerror(errno));
    if (!S_ISREG(output.st_mode))
        return fd;
    int found = strcmp(options->input, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(options->input, &input);
    if (found == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        message_fail("%s is the trace being read; write to another file", options->output);
    if (ftruncate(fd, 0) < 0)
        message_fail("cannot write %s: %s", options->output, strerror(errno));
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
