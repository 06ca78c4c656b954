/* Recognises what another recording of the same boot has already told. */
#pragma once

#include "report/analysis.h"

struct twins *twins_new(struct analysis *analysis);

/* Takes every ended call and every other record, in order, and says whether it is one to drop. */
bool twins_is_second(struct twins *twins, const struct event *event, struct task *task);
