/* The compressed, filtered dumps that makedumpfile writes, read through libkdumpfile. */
#pragma once

#include "base/error.h"

/*
 * Returns a temporary file that holds each 4 KiB of the dump's memory that begins with FLIGHT_PAGE_MAGIC, or -1.
 * `damage` is set if some of the dump could not be read.
 */
int compressed_dump_extract(int fd, const char *path, struct error *damage, struct error *error);
