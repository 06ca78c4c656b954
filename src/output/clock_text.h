/* Times as text, quickly enough for every line. */
#pragma once

#include "base/buffer.h"

/* Appends nanoseconds as seconds, `width` wide before the point, with `decimals` digits (0 to 9) after it. */
void clock_text_seconds(struct buffer *out, s64 nanoseconds, size_t width, unsigned decimals);

/* Appends nanoseconds since the epoch as local time: 03:10:59.123, or with `date` 2026-01-31T03:10:59.123. */
void clock_text_local(struct buffer *out, s64 nanoseconds, bool date, unsigned decimals);
