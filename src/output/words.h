/* The words for things that every format says alike. */
#pragma once

#include "base/buffer.h"
#include "trace/record.h"

/* Appends what a LOST record means: "1200 records on CPU 1". */
void loss_describe(struct buffer *out, const struct record_lost *lost);

/* "command", "directory" and so on; NULL for a fact that this build does not know. */
const char *fact_name(u32 fact);

/* "read", "write" or "execute", for the code of a fault whose access is known. */
const char *fault_access(u32 code);
