/* The rules of triggers, as --on gives them: CONDITION:ACTION. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "flight/control.h"

/* Adds a rule. A maskset that it reads from a file joins the control's loaded ones. */
int rule_add(struct flight_control *control, const char *text, struct error *error);

/* Gives a snapshot to each of oops, oom and hung-task that no rule names, and drops the rules whose action is none. */
int rule_add_defaults(struct flight_control *control, struct error *error);

/* "syscall", "hung-task". */
const char *rule_condition_name(const struct rule *rule);

/* The hooks that its condition needs, separated by spaces. The first is the one that fires it. */
const char *rule_hooks(const struct rule *rule);

bool rule_is_on_latency(const struct rule *rule);
bool rule_matches_mark(const struct rule *rule, const char *text);
void rule_print(struct buffer *out, const struct rule *rule);
