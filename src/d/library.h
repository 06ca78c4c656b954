/* The D library: the files of library/, which are part of the binary, and those in the folders that -L names. */
#pragma once

#include "d/compiler.h"

void d_library_load(struct d_compiler *compiler);

/* Reads a library file by name now, unless it has been read. For `#pragma D depends_on library`. */
void d_library_require(struct d_compiler *compiler, struct d_position position, const char *name);

/* Adds the clauses that maintain one of the embedded library's variables, if it has any. Fails if they cannot. */
void d_library_support(struct d_compiler *compiler, const char *variable);
