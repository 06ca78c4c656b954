/*
 * Paths that root writes to, opened so that another user cannot steer the writing. A stranger is anyone but root and
 * the user who ran sudo. A caller who is not root has no strangers, since the kernel checks that user's rights.
 *
 * On failure they return -1 with errno set, and the error has the cause alone, for the caller to put after the path.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Opens a folder with O_PATH, following no stranger's symbolic link. */
int safe_path_folder(const char *path, struct error *error);

/* The same, but it makes the folder with mode 0700 if it is missing, and with `parents` those too, with 0755. */
int safe_path_make_folder(const char *path, bool parents, struct error *error);

/* As open(2) for writing. It follows no stranger's symbolic link, and refuses what safe_path_check does. */
int safe_path_open(const char *path, int flags, mode_t mode, struct error *error);

/* The same for a name in an open folder, which must be no symbolic link at all. */
int safe_path_open_in(int folder, const char *name, int flags, mode_t mode, struct error *error);

/* Refuses the open file `name` if a stranger may have planted it in the folder: as a hard link, or as their own. */
int safe_path_check(int folder, const char *name, int fd, struct error *error);
