/*
 * What code every process has and had, kept up to date from the kernel's records of mmap, fork and exec, so that an
 * address can be named long after it was recorded. A process has a new image after each exec.
 */
#pragma once

#include "symbols/address_space.h"

struct process_maps;

/*
 * Starts following every process, or with a pid, that one and its descendants. If the kernel refuses, the result
 * still works, from /proc alone, for processes that are alive when they are asked about.
 */
struct process_maps *process_maps_new(pid_t pid);
void process_maps_free(struct process_maps *maps);

/* Readable when process_maps_update() has work. The sooner it is done, the surer that the files are still there. */
int process_maps_descriptor(const struct process_maps *maps);
void process_maps_update(struct process_maps *maps);

/* How many records the kernel dropped. Some addresses may have no name because of them. */
u64 process_maps_lost(const struct process_maps *maps);

/*
 * An image of a process, valid until the next call; empty if none is known. The first goes by a time on the boot clock.
 * The second goes by the low 32 bits of the number of the 4 KiB page where the main program's code ends, and takes the
 * newest if that is 0.
 */
struct address_space *process_maps_at_time(struct process_maps *maps, pid_t pid, u64 time);
struct address_space *process_maps_by_code(struct process_maps *maps, pid_t pid, u32 last_page);
