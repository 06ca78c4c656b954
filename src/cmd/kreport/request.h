/* What kreport's command line asks for. */
#pragma once

#include "report/analysis.h"

struct request {
    struct report_options options;
    const char **files;
    size_t file_count;
    const struct report *reports[REPORT_LIMIT];
    size_t report_count;
    const char *other; /* the trace that `diff` compares with */
    const char *html, *output, *table;
    enum sheet_format format;
    bool all;
};

/* Ends the process on a usage error, and after --help and --version. */
void request_parse(struct request *request, int argc, char **argv);
void request_free(struct request *request);
