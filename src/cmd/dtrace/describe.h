/* What dtrace says about a program, as opposed to what the program prints. */
#pragma once

#include "d/compiler.h"

/* The compiler's diagnostic, with its line of source and a caret. */
void describe_failure(const struct d_compiler *compiler);

/* How many probes each script and description matched, unless quiet. */
void describe_matches(const struct d_compiler *compiler);

/* The table of -l. Without `listing`, it has the enabled probes. */
void describe_probes(struct d_compiler *compiler, struct buffer *out);

/* The instructions of -S. */
void describe_code(const struct d_compiler *compiler);
