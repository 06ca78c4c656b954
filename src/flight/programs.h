/* Loads the flight recorder's BPF programs, all that this kernel has hooks for, and pins them with their maps. */
#pragma once

#include "flight/flight.h"

/*
 * `settings` becomes the control, with the available events filled in; "control" is the last pin made. `symbols` is
 * the running kernel's table. Appends the names of this kernel's constants to `description`.
 */
int programs_load(const struct flight_control *settings, u64 cgroup, const struct buffer *symbols,
                  struct buffer *description, struct error *error);
