/* The parts of other reports that the summary repeats. Each takes its report's state, from analysis_require. */
#pragma once

#include "report/series.h"

/* The last failures before bad exits, and the failures that nothing explains. Returns how many there are. */
size_t errors_print_brief(void *errors, struct sheet *sheet);

/* The calls that work, or those that wait for something to do. */
struct series *syscalls_series(void *syscalls, bool idle);

/* How many reads and writes were tiny, among files that had many such. */
u64 io_tiny_calls(void *io);

struct series *sched_delays(void *sched);
void sched_print_running(void *sched, struct sheet *sheet);

/* The time spent waiting for locks, and for block devices. */
u64 locks_waited(void *locks);
u64 block_waited(void *block);
