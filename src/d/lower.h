/* Lowering: gives every variable, key and recorded value its size and place, and decides which maps there are. */
#pragma once

#include "d/compiler.h"

void d_lower(struct d_compiler *compiler);

/* The bytes before a variable's own keys: the header, and a thread's serial number if it is thread-local. */
u32 d_key_prefix(const struct d_variable *variable);
