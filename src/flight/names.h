/* The texts of events' fields: names for constants, addresses and stacks. */
#pragma once

#include "base/map.h"
#include "flight/catalog.h"
#include "flight/notes.h"
#include "flight/symbol_note.h"

struct namer {
    struct symbol_table symbols;
    struct map noted;  /* "drop.2" to its name in the description */
    struct map places; /* an address to its text, which is a cache */
    struct buffer place_texts;
};

/* `notes` must outlive the namer. */
void namer_open(struct namer *namer, struct notes *notes);
void namer_close(struct namer *namer);

/*
 * Appends the text, if it has one, of the field at `index` of an event. `numbers` has those of the fields up to it, and
 * `tail` is what follows the fields in the ring. A TASK's name is left to the caller.
 */
void namer_print(struct namer *namer, struct buffer *out, enum field_type type, const u64 *numbers, size_t index,
                 const void *tail, size_t tail_size);
