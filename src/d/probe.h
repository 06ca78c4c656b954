/*
 * Probes, and the interface that a provider implements. A provider is one file in providers/ and a row in probe.c.
 *
 * A probe is a name. A hook is one BPF program and the place in the kernel that runs it. A site says that a hook fires
 * a probe. One hook can have many sites (every system call), and one probe many (every return instruction of a
 * function).
 *
 * A provider emits no more BPF than it takes to fetch the hook's raw values. The rest it says in D, in the library's
 * namespace, where __raw0 to __raw11 are those values and __site is the site's `value`.
 */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"
#include "d/compiler.h"

struct d_code;

enum {
    D_ARGUMENT_COUNT = 10 /* arg0 to arg9 */
};

/* Each provider numbers its probes upwards from its own start, so that an id means the same in every run. */
enum {
    D_ID_BEGIN = 1,
    D_ID_END = 2,
    D_ID_ERROR = 3,
    D_IDS_PROFILE = 4,
    D_IDS_SYSCALL = 1000,
    D_IDS_STABLE = 3500,
    D_IDS_SDT = 4000,
    D_IDS_PROCESS = 20000,
    D_IDS_FBT = 500000
};

/* One element of args[]. */
struct d_argument {
    const char *type_name;
    struct d_type *type; /* if NULL, `type_name` is parsed when the argument is used */
    const char *value;   /* in D, from arg0 and its kin; if NULL, the raw value `raw` cast to the type */
    unsigned raw;
};

struct d_probe {
    const char *fields[D_FIELD_COUNT];
    u32 id;
    const struct d_provider *provider;
    const void *data; /* these two are the provider's */
    u64 number;

    bool described;
    struct d_argument *arguments;
    size_t argument_count;

    const struct d_clause *last_clause; /* to match it */
    struct d_enabling **enablings;
    size_t enabling_count;
    u32 ordinal; /* among the enabled probes */
};

/* A request for the probes that fit a description. */
struct d_search {
    struct d_compiler *compiler;
    const struct d_description *description;
    const struct d_provider *provider;
    struct d_probe **found;
    size_t count;
    const char *excuse; /* a provider's reason, shown if nothing is found */
};

struct d_provider {
    const char *name; /* the only provider field that it offers; NULL if it has many */

    /* Calls d_search_offer() for at least every probe that fits. It may fail with d_fail(). */
    void (*provide)(struct d_search *search);

    /* Fills in `arguments`, when they are first wanted. May be NULL. */
    void (*describe)(struct d_compiler *compiler, struct d_probe *probe);

    /* Gives the probe its sites, once, with d_hook_obtain() and d_hook_add_site(). */
    void (*enable)(struct d_compiler *compiler, struct d_probe *probe);
};

struct d_site {
    struct d_probe *probe;
    u32 key;   /* what the hook's emit_site yields for it: small, and unique in the hook */
    u64 value; /* __site */
    u64 place; /* the provider's: an address, say */
};

struct d_hook {
    const struct d_hook_kind *kind;
    const char *name;                        /* for messages */
    const char *filter;                      /* in D; if not NULL, nothing fires unless it is true */
    const char *arguments[D_ARGUMENT_COUNT]; /* in D; a NULL one is the raw value of the same number */
    const char *error_number;                /* in D; NULL is 0 */
    unsigned raw_count;                      /* the raw values past these are 0 */
    u32 btf_id;                              /* to attach to, for BPF_PROG_TYPE_TRACING */
    const char *btf_module;                  /* that has it; NULL for the kernel proper */
    const void *data;                        /* these two are the provider's */
    u64 number;
    int rank;          /* hooks are attached from the lowest to the highest, which orders those on one place */
    bool is_frameless; /* it is at a user function's entry or return, where the frame pointer is the caller's */
    struct d_site *sites;
    size_t site_count;

    /* The compiler's. */
    bool checked;
    struct d_node *filter_tree, *argument_trees[D_ARGUMENT_COUNT], *error_tree;
    struct d_program *program;
};

/* What holds one hook in the kernel. Closing the descriptors detaches it. */
struct d_attachment {
    struct d_compiler *compiler;
    const struct d_hook *hook;
    int program;
    int *descriptors;
    size_t count;
    const volatile int *interrupted; /* a long attach gives up, with EINTR, when this is set */
};

struct d_hook_kind {
    enum bpf_prog_type program_type;
    enum bpf_attach_type attach_type;
    bool has_kernel_stack;
    unsigned tracer_frames; /* how many it most often starts with, for where the kernel hides its symbols */
    bool is_rare;           /* it fires a known few times, or on a slow timer, so a small buffer will do */

    /*
     * Each leaves its result in R0. R6 is the program's context; R0 to R5 and R8 may be used. emit_site may jump to
     * `none`; if it is NULL the hook has one site. If emit_raw is NULL, the context is an array of the raw values.
     */
    void (*emit_site)(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, int none);
    void (*emit_raw)(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, unsigned number);

    /* Both return -1 with a message. `start` comes after BEGIN, and may be NULL. Only BEGIN and END lack `attach`. */
    int (*attach)(struct d_attachment *attachment, struct error *error);
    int (*start)(struct d_attachment *attachment, struct error *error);
};

/* For providers. */

/* Whether the description allows this text in a field. */
bool d_search_allows(const struct d_search *search, enum d_field field, const char *text);

/* Whether a field is free of wildcards, and not empty. */
bool d_search_is_exact(const struct d_search *search, enum d_field field);

/* Adds a probe to the results and returns it, or returns NULL if it does not fit. The names are copied. */
struct d_probe *d_search_offer(struct d_search *search, const char *const fields[D_FIELD_COUNT], u32 id);

/* The hook with this name, made if it is new: then it has no sites. */
struct d_hook *d_hook_obtain(struct d_compiler *compiler, const struct d_hook_kind *kind, const char *name);

/* The site's key is its place in `sites`, unless the caller changes it. */
struct d_site *d_hook_add_site(struct d_compiler *compiler, struct d_hook *hook, struct d_probe *probe);

/* An emit_site for a hook that is attached with each site's key as the cookie. */
void d_emit_cookie(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, int none);

/* Zeroed memory that a provider finds again under the same name, for as long as the compiler lives. */
void *d_provider_data(struct d_compiler *compiler, const char *name, size_t size);

/* Keeps a descriptor, or fails with "cannot attach" and errno if it is negative. */
int d_attachment_keep(struct d_attachment *attachment, int descriptor, struct error *error);

/* For a long attach: shows how far it has got, and fails if the user has interrupted it. */
int d_attachment_advance(const struct d_attachment *attachment, size_t done, size_t total, struct error *error);

/* For the compiler. */

bool d_provider_exists(const char *name);

/* The probes that fit. If there are none, and zdefs is not set, it fails and suggests the nearest. */
struct d_search d_probes_find(struct d_compiler *compiler, const struct d_description *description);

void d_probe_describe(struct d_compiler *compiler, struct d_probe *probe);

/* "provider:module:function:name" */
const char *d_probe_name(struct d_compiler *compiler, const char *const fields[D_FIELD_COUNT]);
