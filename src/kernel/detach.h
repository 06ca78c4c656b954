/* Closing the descriptors that hold hooks. Each close waits for the kernel, up to 100 ms, and the waits can overlap. */
#pragma once

#include "base/types.h"

/* Closes them all, several at a time, and returns when the last is closed. */
void detach_all(const int *descriptors, size_t count);

/* Raises the limit on open descriptors as far as it may go. Children that are started later inherit it. */
void detach_allow_many(void);
