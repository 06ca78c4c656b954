/* A compiled program in the kernel: its maps, its programs and their attachments. */
#pragma once

#include "d/emit/emit.h"

struct d_instance {
    struct d_compiler *compiler;
    int cpu_count;
    int btf;
    int *maps; /* by enum d_map, and then by table */
    struct d_attachment *attachments;
    size_t attachment_count;

    /* Mappings. */
    struct d_state *state; /* the start of the data map */
    size_t data_size;
    char *frames;
    size_t frames_size;
    u64 *ring_read;
    const u64 *ring_written;
    const char *ring; /* mapped twice in a row, so no record wraps */
    size_t ring_size;
    bool ring_was_lowered;
};

/* Loads and attaches everything. No probe fires until the state is made active. Free the instance even on failure. */
int d_instance_load(struct d_instance *instance, struct d_compiler *compiler, const volatile int *interrupted,
                    struct error *error);
void d_instance_free(struct d_instance *instance);

/* Runs BEGIN or END, if the program has it. */
int d_instance_fire(struct d_instance *instance, const struct d_hook_kind *kind, struct error *error);

/* Starts the timers. */
int d_instance_start(struct d_instance *instance, struct error *error);

/* Returns when every firing that had begun has ended. */
void d_instance_settle(const struct d_instance *instance);

/* The count of a kind of drop on a CPU so far. */
u64 d_instance_drops(const struct d_instance *instance, int cpu, enum d_drop kind);

/* Firings that the kernel skipped as their program was already running on the CPU, or that found no frame. */
u64 d_instance_misses(const struct d_instance *instance);

static inline u64 *d_instance_word(const struct d_instance *instance, u32 offset)
{
    return (u64 *)((char *)instance->state + offset);
}
