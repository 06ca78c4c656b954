/* What the traces cannot show. Reports use the coverage_ functions of report/analysis.h; these feed them. */
#pragma once

#include "report/analysis.h"

struct coverage *coverage_new(struct analysis *analysis);

/* At a recording's first chunk. */
void coverage_note_recording(struct coverage *coverage, struct recording *recording, const struct trace_reader *reader);
void coverage_note_damage(struct coverage *coverage, const char *sentence);

/* Takes in a record other than a call's, and breaks the analysis at a gap. */
void coverage_note(struct coverage *coverage, const struct record *record);

/* What made each recording and where, and each snapshot's trigger: texts, as keys. */
const struct map *coverage_origins(const struct coverage *coverage);
const struct map *coverage_triggers(const struct coverage *coverage);
