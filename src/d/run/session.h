/* Running a compiled program, from BEGIN to the last aggregation. */
#pragma once

#include "d/compiler.h"

struct d_session {
    struct d_compiler *compiler;
    int output;
    const volatile int *interrupted;                       /* set by a signal handler, to end the tracing */
    void (*report)(const char *text);                      /* of faults, drops and other news */
    void (*on_enabled)(const struct d_compiler *compiler); /* called when the probes are in place, before BEGIN */
};

/* Returns the status that the script gave to exit(), or 0; or -1 with a message. */
int d_session_run(const struct d_session *session, struct error *error);
