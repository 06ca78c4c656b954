/*
 * The part of the kernel's BTF that a BPF object's relocations can reach. libbpf searches all of the kernel's 150,000
 * types once for each structure that an object names; given this instead, it searches a hundredth of them.
 */
#pragma once

struct btf;

/*
 * The kernel's structures that `local` also names, with all that is embedded in them; pointers point to void. It serves
 * field offsets and sizes. Free it with btf__free. Returns NULL with errno set.
 */
struct btf *btf_subset(const struct btf *kernel, const struct btf *local);
