/* C++ names as their authors wrote them. This takes the system's libstdc++, loaded on first need. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the name without its parameters or return type: shop::Cart::add. Any name that is not mangled, or cannot be
 * demangled here, is appended as it is.
 */
void demangle(struct buffer *out, const char *name);
