/*
 * Loads a BPF object on all CPUs. libbpf makes its maps, relocates and has each program verified, one after the other,
 * and for a large object that is most of a short command's life. Here the kernel zeroes the largest map while libbpf
 * relocates, and verifies the programs side by side. The object that results is the same.
 */
#pragma once

struct bpf_map;
struct bpf_object;

/*
 * Call before the object is opened, and open it with the result as its btf_custom_path. A process can load one object
 * this way, and no other after it.
 */
const char *parallel_load_prepare(void);

/* Calls `load`, which loads `object`. `large` is an array without BTF. Returns 0, or -1 with errno set. */
int parallel_load(struct bpf_object *object, struct bpf_map *large, int (*load)(void *context), void *context);
