/* What every command does around loading BPF: libbpf kept quiet, and a failure told as its cause and remedy. */
#pragma once

#include "base/error.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* the kernel fixes its inode number */

struct bpf_program;
struct btf;

/* Whether this process holds the capabilities that tracing programs need. */
bool load_is_permitted(void);

/* Whether a program may read kernel memory, which a lockdown for confidentiality forbids. Sets errno if not. */
bool load_may_read_kernel(void);

/* Silences libbpf (unless KTRACE_LIBBPF_LOG is set), and checks the privilege and the kernel's BTF. */
int load_prepare(struct error *error);

/* The kernel's own types, for btf__free; or NULL, with errno set. */
struct btf *load_kernel_types(void);

/* This process's pid namespace, by inode number. Without /proc it is taken to be the first. */
u32 load_pid_namespace(void);

/* Explains the failure, with errno `number`, of `what`: "load the recorder". Returns -1. */
int load_explain(struct error *error, int number, const char *what);

/* How often the kernel has skipped the program because it was already running on that CPU. */
u64 load_misses(const struct bpf_program *program);
