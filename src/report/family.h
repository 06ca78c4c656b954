/* The chosen processes as a tree. */
#pragma once

#include "report/analysis.h"

struct relative {
    const struct life *life;
    u32 depth; /* how many of its ancestors are chosen */
};

/* Each process followed by its descendants, oldest first, and then one whose `life` is NULL. */
const struct relative *family_in_order(struct analysis *analysis);
