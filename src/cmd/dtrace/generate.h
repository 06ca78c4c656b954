/* dtrace -h and -G. */
#pragma once

#include "cmd/dtrace/flags.h"

/* Writes the header or the object for the providers that the scripts declare, and returns the exit status. */
int generate(const struct flags *flags, struct d_compiler *compiler);
