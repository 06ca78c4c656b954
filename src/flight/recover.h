/* Finds the rings in a dead machine's memory, and writes them as a trace. */
#pragma once

#include "flight/ids.h"
#include "flight/snapshot.h"

struct recovery {
    struct snapshot_summary summary;
    bool authenticated;  /* its id was among those saved */
    bool described;      /* the notes were there too, and with them the kernel's symbols */
    struct error damage; /* empty, unless some of the dump could not be read */
};

/*
 * Takes the pages of one recording alone: the newest of `ids` that the dump holds, or failing those the only one in it.
 * With `chosen`, the one id is the user's choice: it must be there, and proves nothing.
 */
int recover(const char *dump_path, const struct ids *ids, bool chosen, const char *path, struct recovery *recovery,
            struct error *error);
