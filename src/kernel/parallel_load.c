/*
 * libbpf lets a section's handler see each program just before it goes to the kernel. This one hands a copy to a
 * thread and leaves libbpf a stand-in that only returns. The real descriptor is later put in the stand-in's place.
 */
#include "kernel/parallel_load.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "kernel/btf_subset.h"
#include "kernel/load.h"

/* libbpf takes every stand-in for a raw tracepoint's, and so has no need to read the kernel's BTF again. */
static const struct section {
    const char *prefix;
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
    u32 flags;
    const char *target_prefix; /* of the name in the kernel's BTF */
    u32 target_kind;
} sections[] = {
    {"tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, 0, "btf_trace_", BTF_KIND_TYPEDEF},
    {"iter/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, 0, "bpf_iter_", BTF_KIND_FUNC},
    {"iter.s/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, BPF_F_SLEEPABLE, "bpf_iter_", BTF_KIND_FUNC},
    {"raw_tp", BPF_PROG_TYPE_RAW_TRACEPOINT},
    {"perf_event", BPF_PROG_TYPE_PERF_EVENT},
};

struct job {
    struct job *next;
    pthread_t thread;
    bool threaded;
    int fd; /* the result, or a negated errno */

    struct bpf_map *map;
    u32 value_size;

    struct bpf_program *program;
    const struct section *section;
    struct bpf_insn *instructions;
    size_t count;
    struct bpf_prog_load_opts options;
};

/* The handler is given no context. */
static struct job *map_job, *program_jobs;
static int first_error;
static bool prepared;
static struct btf *kernel_types;
static int subset_fd = -1;
static cpu_set_t allowed;
static int last_cpu;

static u32 find_target(const struct job *job)
{
    const struct section *section = job->section;
    char *name = memory_format("%s%s", section->target_prefix,
                               bpf_program__section_name(job->program) + strlen(section->prefix));
    int id = btf__find_by_name_kind(kernel_types, name, section->target_kind);

    free(name);
    return MAXIMUM(id, 0);
}

static void *make(void *context)
{
    struct job *job = context;
    struct bpf_map *map = job->map;

    if (map) {
        LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(map));

        job->fd = bpf_map_create(bpf_map__type(map), bpf_map__name(map), bpf_map__key_size(map), job->value_size,
                                 bpf_map__max_entries(map), &options);
    } else if (job->section->target_prefix && !(job->options.attach_btf_id = find_target(job))) {
        job->fd = -ENOENT;
    } else {
        job->fd = bpf_prog_load(job->section->type, bpf_program__name(job->program), "Dual BSD/GPL", job->instructions,
                                job->count, &job->options);
    }
    return NULL;
}

static void *run(void *job)
{
    sched_setaffinity(0, sizeof(allowed), &allowed);
    return make(job);
}

/* The scheduler takes longer to spread new threads than these live, so each starts on the next CPU in turn. */
static void start(struct job *job)
{
    pthread_attr_t attributes;
    cpu_set_t next;

    do
        last_cpu = (last_cpu + 1) % CPU_SETSIZE;
    while (CPU_COUNT(&allowed) > 0 && !CPU_ISSET(last_cpu, &allowed));
    CPU_ZERO(&next);
    CPU_SET(last_cpu, &next);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof(next), &next);
    job->threaded = CPU_COUNT(&allowed) > 1 && pthread_create(&job->thread, &attributes, run, job) == 0;
    pthread_attr_destroy(&attributes);
    if (!job->threaded)
        make(job);
}

static void finish(struct job *job)
{
    if (!job)
        return;
    if (job->threaded)
        pthread_join(job->thread, NULL);
    int stand_in = job->map ? bpf_map__fd(job->map) : bpf_program__fd(job->program);
    if ((job->fd < 0 || (stand_in >= 0 && dup3(job->fd, stand_in, O_CLOEXEC) < 0)) && !first_error)
        first_error = job->fd < 0 ? -job->fd : errno;
    if (job->fd >= 0)
        close(job->fd);
    free(job->instructions);
    free((void *)job->options.func_info);
    free(job);
}

static void *copy_of(const void *array, size_t count, size_t size)
{
    return count ? memcpy(memory_resize(NULL, count, size), array, count * size) : NULL;
}

static int divert(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
    struct bpf_insn stand_in[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};

    finish(map_job);
    map_job = NULL;
    if (first_error)
        return -first_error;

    struct job *job = memory_new(sizeof(*job));
    job->next = program_jobs;
    job->program = program;
    job->section = &sections[cookie];
    job->count = bpf_program__insn_cnt(program);
    job->instructions = copy_of(bpf_program__insns(program), job->count, sizeof(*job->instructions));
    job->options = (struct bpf_prog_load_opts){
        .sz = sizeof(job->options),
        .expected_attach_type = job->section->attach_type,
        .prog_btf_fd = options->prog_btf_fd,
        .prog_flags = job->section->flags,
        .func_info = copy_of(options->func_info, options->func_info_cnt, options->func_info_rec_size),
        .func_info_cnt = options->func_info_cnt,
        .func_info_rec_size = options->func_info_rec_size,
    };
    program_jobs = job;
    start(job);
    options->func_info = options->line_info = NULL;
    options->func_info_cnt = options->line_info_cnt = options->prog_btf_fd = 0;
    return bpf_program__set_insns(program, stand_in, COUNT_OF(stand_in));
}

const char *parallel_load_prepare(void)
{
    static char path[64];

    /* The verifier's log comes only from libbpf's own loading. */
    if (getenv("KTRACE_LIBBPF_LOG"))
        return NULL;
    subset_fd = memfd_create("btf", MFD_CLOEXEC);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", subset_fd);
    prepared = access(path, R_OK) == 0;
    for (size_t i = 0; prepared && i < COUNT_OF(sections); i++) {
        LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = (long)i, .prog_prepare_load_fn = divert);

        libbpf_register_prog_handler(sections[i].prefix, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &handler);
    }
    if (!prepared)
        io_close(&subset_fd);
    return prepared ? path : NULL;
}

static int write_subset(const struct bpf_object *object)
{
    struct btf *subset =
        (kernel_types = load_kernel_types()) ? btf_subset(kernel_types, bpf_object__btf(object)) : NULL;
    u32 size = 0;
    const void *bytes = subset ? btf__raw_data(subset, &size) : NULL;
    int result = bytes ? io_write_all(subset_fd, bytes, size) : -1;

    btf__free(subset);
    return result;
}

int parallel_load(struct bpf_object *object, struct bpf_map *large, int (*load)(void *context), void *context)
{
    if (!prepared)
        return load(context) < 0 ? -1 : 0;
    first_error = 0;
    last_cpu = sched_getcpu();
    sched_getaffinity(0, sizeof(allowed), &allowed);
    map_job = memory_new(sizeof(*map_job));
    *map_job = (struct job){.map = large, .value_size = bpf_map__value_size(large)};
    bpf_map__set_value_size(large, sizeof(u64));
    start(map_job);

    int number = write_subset(object) < 0 || load(context) < 0 ? errno : 0;
    finish(map_job);
    map_job = NULL;
    for (struct job *job; (job = program_jobs); finish(job))
        program_jobs = job->next;
    btf__free(kernel_types);
    io_close(&subset_fd);
    errno = number ? number : first_error;
    return errno ? -1 : 0;
}
