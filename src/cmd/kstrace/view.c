#include "cmd/kstrace/view.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/safe_path.h"
#include "cmd/message.h"

/* A call is shown as unfinished after this long, by the trace's clock: a collector that lags makes none look blocked.
 */
#define PATIENCE (400 * MILLISECOND)

static int open_pipe(struct view *view, const char *command)
{
    char *const words[] = {(char *)"sh", (char *)"-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    errno = posix_spawn(&view->piped_to, "/bin/sh", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    io_close(&ends[0]);
    return errno ? -1 : ends[1];
}

/* Under sudo the output of a launched command is the invoking user's, as its trace would be. */
static int open_file(const struct options *options, struct error *error)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    struct identity invoker;
    int fd = -1;

    if (options->command && identity_of_invoker(&invoker) && identity_borrow(&invoker) == 0) {
        fd = safe_path_open(options->output, flags, 0600, error);
        identity_return();
        return fd >= 0 ? fd : safe_path_open(options->output, flags | O_NOFOLLOW, 0600, error);
    }
    return safe_path_open(options->output, flags, 0600, error);
}

void view_open(struct view *view, struct options *options)
{
    const char *output = options->display.separate_files ? NULL : options->output;
    struct error error = {0};

    *view = (struct view){.options = options};
    view->spool = trace_file_open_spool(&options->choice.session.file, &error);
    if (view->spool < 0)
        message_fail("%s", error.text);
    view->sink.fd = !output                            ? STDERR_FILENO
                    : *output == '|' || *output == '!' ? open_pipe(view, output + 1)
                                                       : open_file(options, &error);
    if (view->sink.fd < 0)
        message_fail("cannot write to %s: %s", output, error.text[0] ? error.text : strerror(errno));
    view->reader = trace_reader_from(view->spool, "the trace", true);
    view->dump = (struct dump){options->format,
                               &options->selection,
                               {&view->sink, options->output, &options->display},
                               options->summarising ? &options->summary : NULL};
    if (dump_open(&view->dump, view->reader, &error) < 0)
        message_fail("%s", error.text);
}

static void *print(void *context)
{
    struct view *view = context;

    for (enum trace_step step; (step = dump_run(&view->dump)) != TRACE_END;) {
        if (step == TRACE_DAMAGE)
            message("%s", trace_reader_damage(view->reader));
        else if (step == TRACE_IDLE)
            dump_show_blocked(&view->dump, view->dump.now, PATIENCE);
    }
    if (view->sink.text.write_error)
        shutdown(view->collector, SHUT_WR);
    return NULL;
}

void view_start(struct view *view, int collector)
{
    struct stat status;

    /* An older file is emptied only now that tracing has started. */
    if (view->sink.fd != STDERR_FILENO && fstat(view->sink.fd, &status) == 0 && S_ISREG(status.st_mode) &&
        ftruncate(view->sink.fd, 0) < 0)
        view->sink.text.write_error = errno;
    view->collector = collector;
    errno = pthread_create(&view->thread, NULL, print, view);
    if (errno)
        message_fail("cannot start the printing thread: %s", strerror(errno));
}

bool view_finish(struct view *view)
{
    struct buffer losses = {0};
    struct error error;

    trace_reader_unfollow(view->reader);
    pthread_join(view->thread, NULL);
    bool failed = dump_close(&view->dump, &error) < 0;
    if (failed)
        message("%s", error.text);
    if (view->options->summarising)
        summary_print(&view->options->summary, &view->sink.text);
    summary_free(&view->options->summary);
    sink_flush(&view->sink);
    int number = view->sink.text.write_error;
    if (number && number != EPIPE && !failed)
        message("cannot write to %s: %s", view->options->output ? view->options->output : "standard error",
                strerror(number));
    if (view->piped_to) {
        io_close(&view->sink.fd);
        waitpid(view->piped_to, NULL, 0);
    }
    dump_describe_losses(&losses, &view->dump.losses);
    if (losses.length)
        message("warning: the output is incomplete: %s", buffer_string(&losses));
    buffer_free(&losses);
    return !failed && (!number || number == EPIPE);
}
