/* kreport: answers and pictures from traces. */
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "base/private_file.h"
#include "cmd/kreport/request.h"
#include "cmd/message.h"
#include "report/page.h"
#include "report/reports/diff.h"

#define ROWS_FOR_PEOPLE 20
#define PROGRESS_DELAY (500 * MILLISECOND)
#define PROGRESS_PERIOD (100 * MILLISECOND)

static u64 progress_due;
static bool progress_shown;

static void show_progress(u64 done, u64 total)
{
    u64 now = io_clock(CLOCK_MONOTONIC);

    if (now < progress_due)
        return;
    progress_due = now + PROGRESS_PERIOD;
    progress_shown = true;
    if (total >= done && total)
        fprintf(stderr, "\rkreport: reading, %llu%%\033[K", done * 100 / total);
    else
        fprintf(stderr, "\rkreport: reading, %llu MB\033[K", done / MIB);
}

static void read_traces(struct analysis *analysis, const char *const paths[], size_t count)
{
    struct error error;
    int result = analysis_read(analysis, paths, count, &error);

    if (progress_shown)
        fputs("\r\033[K", stderr);
    if (result < 0)
        message_fail("%s", error.text);
}

static void guard_traces(const struct request *request, const char *output)
{
    for (size_t i = 0; i <= request->file_count; i++)
        if (private_file_is_input(output, i < request->file_count ? request->files[i] : request->other))
            message_fail("%s is a trace that is being read: name another file to write", output);
}

/* Says on standard error what the output might not, and returns whether the answer is whole. */
static bool warn(const struct request *request, struct analysis *analysis)
{
    bool whole = true;

    for (const char **damage = coverage_damage(analysis); *damage; damage++, whole = false)
        message("warning: %s", *damage);
    for (size_t i = 0; i < request->report_count; i++) {
        const struct report *report = request->reports[i];
        const char **spots = coverage_spots(analysis, report);

        for (const char **spot = spots; request->table && strcmp(request->table, "blind_spots") != 0 && *spot; spot++)
            message("blind spot: %s", *spot);
        if (report->must_be_whole && *spots) {
            message("the %s is incomplete: see its blind spots", report->name);
            whole = false;
        }
    }
    return whole;
}

static void check_choice(const struct request *request, const struct analysis *analysis)
{
    bool found = !request->options.pid_count && !request->options.comm_count;

    for (const struct life *life = analysis->tasks.first; life && !found; life = life->next)
        found = life->chosen;
    if (!found)
        message("warning: no task in the trace matches --pid and --comm");
}

static void write_reports(const struct request *request, struct analysis *analysis, const char *output)
{
    struct error error;
    size_t for_people = request->format == SHEET_TEXT ? ROWS_FOR_PEOPLE : 0;
    struct sheet sheet = {request->format,
                          output && strcmp(output, "-") != 0 ? private_file_create(output, &error) : STDOUT_FILENO,
                          request->all           ? 0
                          : request->options.top ? request->options.top
                                                 : for_people,
                          request->table};

    if (sheet.fd < 0)
        message_fail("%s", error.text);
    if (request->html)
        page_write(analysis, request->reports, request->report_count, &sheet);
    for (size_t i = 0; !request->html && i < request->report_count; i++)
        report_print(request->reports[i], analysis, &sheet);
    if (request->table && !sheet.found_only)
        message_fail("no table is called '%s'; there are: %s", request->table, buffer_string(&sheet.table_names));
    if (sheet_finish(&sheet) < 0 || (sheet.fd != STDOUT_FILENO && close(sheet.fd) < 0))
        message_fail("cannot write %s: %m", output ? output : "the report");
    if (analysis->failed)
        message_fail("%s", analysis->failure.text);
}

int main(int argc, char **argv)
{
    struct request request = {0};
    struct report_options other_options;
    struct analysis *other = NULL;
    bool whole = true;

    request_parse(&request, argc, argv);
    const char *output = request.html ? request.html : request.output;
    guard_traces(&request, output);
    request.options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    progress_due = io_clock(CLOCK_MONOTONIC) + PROGRESS_DELAY;

    struct analysis *analysis = analysis_new(&request.options);
    for (size_t i = 0; i < request.report_count; i++)
        analysis_require(analysis, request.reports[i]);
    if (request.html)
        page_prepare(analysis);
    read_traces(analysis, request.files, request.file_count);
    if (request.other) {
        other_options = request.options;
        other_options.pid_count = 0; /* the other run had other pids */
        other = analysis_new(&other_options);
        analysis_require(other, &report_diff);
        read_traces(other, &request.other, 1);
        diff_against(analysis, other);
        whole = warn(&(struct request){0}, other);
    }
    write_reports(&request, analysis, output);
    check_choice(&request, analysis);
    whole &= warn(&request, analysis);
    analysis_free(analysis);
    analysis_free(other);
    request_free(&request);
    return whole ? 0 : STATUS_FAILURE;
}
