/* Saves what the rings hold as a trace file, while recording goes on. */
#pragma once

#include "flight/flight.h"

struct snapshot_summary {
    u64 events, lost;
    u64 first_time, last_time;
};

/* Writes the sorted pages that `merge` fetches as a whole trace. `info` has more keys for its RECORD_INFO. */
int snapshot_write(struct converter *converter, struct merge *merge, const struct page_list *list, u64 until,
                   s64 wall_offset, struct buffer *info, int fd, struct snapshot_summary *summary, struct error *error);

/* Saves the last `span` nanoseconds, or with 0 everything. If that is all, the history that triggers hold is released.
 */
int snapshot_take(struct flight *flight, const char *path, u64 span, struct snapshot_summary *summary,
                  struct error *error);

/* Whether a trigger's history is waiting to be saved. */
bool snapshot_is_due(const struct flight *flight);

/* Saves it in the recorder's folder, prunes that, and leaves the outcome in the control. */
int snapshot_take_due(struct flight *flight, struct error *error);
