/* Lists in the manner of strace's -e: words separated by commas, "all" or "none", and a leading '!' to invert. */
#pragma once

#include "base/error.h"

/*
 * Sets the bit that `bit_of` gives for each word, among `word_count` words of 64 bits. A word for which it gives no
 * such bit is reported as not being a `what`.
 */
int word_list_parse(const char *text, const char *what, int (*bit_of)(const char *word), u64 *bits, size_t word_count,
                    struct error *error);
