/* What every command says on standard error, and its exit statuses. */
#pragma once

#include "base/types.h"

enum {
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2
};

/* Prints "command: text" as one line. Control characters in it are escaped. */
void message(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints the message and ends with status 1. */
_Noreturn void message_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints the message and the usage text, and ends with status 2. */
_Noreturn void message_usage(const char *usage, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same for what getopt_long returned, '?' or ':'. Its option string must start with ':' or "+:". */
_Noreturn void message_bad_option(const char *usage, int option, char *const argv[]);

/* Prints the answer to --help or --version, and ends: with status 0 if it was written. */
_Noreturn void message_help(const char *usage, const char *help);
_Noreturn void message_version(const char *command);
