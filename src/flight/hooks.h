/*
 * Attaching and detaching. Each hook that this kernel has is pinned as "hook-NAME" when the recorder starts, and is
 * attached while "link-NAME" is pinned. So switching masksets loads nothing, and needs no daemon.
 */
#pragma once

#include "flight/flight.h"

/* The hook that is a perf event on each CPU, and not a tracepoint. */
#define HOOK_PERF_FAULT "perf_page_fault"

/*
 * Switches to a maskset: attaches what it and the rules need, turns its events on, and detaches the rest. After a
 * failure the old one is still whole. The caller holds LOCK_CHANGE.
 */
int hooks_switch(struct flight *flight, const struct maskset *maskset, struct error *error);

/* The same, taking the lock. A maskset from a file joins the loaded ones. */
int hooks_set_maskset(struct flight *flight, const struct maskset *maskset, struct error *error);

/* Whether this kernel has the hook that fires a rule. */
bool hooks_can_fire(const struct rule *rule);

/* How often the kernel has skipped a hook because it was already running on that CPU. */
u64 hooks_misses(void);
