/*
 * Masksets: named choices of events. In a file, each word adds a class, an event or a built-in maskset, or after '-'
 * takes it away. Case is ignored, commas are spaces, and '#' starts a comment.
 */
#pragma once

#include "flight/catalog.h"
#include "flight/control.h"

void maskset_builtin(struct maskset *maskset, enum builtin_maskset builtin);

/* Reads a file. The maskset takes the file's name, without its folder and suffix. */
int maskset_read(struct maskset *maskset, const char *path, struct error *error);

/* Finds a built-in maskset, or one of `loaded` (which may be NULL), or reads a file if the name has a '/' or a '.'. */
int maskset_find(struct maskset *maskset, const char *name, const struct maskset loaded[FLIGHT_LOADED_LIMIT],
                 struct error *error);

/* Puts a maskset that is not built in among `loaded`, in place of one with its name. */
int maskset_remember(struct maskset loaded[FLIGHT_LOADED_LIMIT], const struct maskset *maskset, struct error *error);

/* Appends it as a file that reads back the same. A comment marks each event that `available`, if given, lacks. */
void maskset_print(struct buffer *out, const struct maskset *maskset, const u8 available[EVENT_LIMIT]);
