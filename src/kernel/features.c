#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "kernel/load.h"

/* Newer than Debian 12's headers. */
#define ATTACH_UPROBE_MULTI 48

#define SECURITYFS "/sys/kernel/security/"

/* Closes what a probe opened. A negative `fd` is the failure of `step`. */
static int tried(int fd, const char *step, struct error *error)
{
    if (fd < 0)
        return error_system(error, "%s", step);
    close(fd);
    return 0;
}

static int load_empty_program(enum bpf_prog_type type, int attach_type, int target)
{
    static const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type, .attach_btf_id = target);

    return bpf_prog_load(type, "probe", "Dual BSD/GPL", return_zero, COUNT_OF(return_zero), &options);
}

/* A load that succeeds proves nothing, so this attaches too. */
static int try_tracing(enum bpf_attach_type type, const char *name, struct error *error)
{
    int target = libbpf_find_vmlinux_btf_id(name, type);

    if (target < 0)
        return error_set(error, "the kernel's BTF does not have %s", name);
    int program = load_empty_program(BPF_PROG_TYPE_TRACING, type, target);
    if (program < 0)
        return error_system(error, "the kernel refuses to load a program");
    int result = tried(bpf_raw_tracepoint_open(NULL, program), "the kernel refuses to attach a program", error);
    close(program);
    return result;
}

/* The event is never enabled. */
static int try_event(struct perf_event_attr attributes, struct error *error)
{
    attributes.size = sizeof(attributes);
    attributes.disabled = 1;
    return tried((int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC),
                 "the kernel refuses the perf event", error);
}

static int try_event_source(const char *source, const char *place, struct error *error)
{
    struct buffer type = {0};
    char path[64];

    snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", source);
    int result = buffer_read_file(&type, path, 64);
    struct perf_event_attr attributes = {.type = strtoul(buffer_string(&type), NULL, 10), .config1 = (size_t)place};
    buffer_free(&type);
    return result < 0 ? error_set(error, "not built into this kernel") : try_event(attributes, error);
}

static int probe_capabilities(struct error *error)
{
    return load_is_permitted()
               ? 0
               : error_set(error, "this process has neither CAP_SYS_ADMIN nor CAP_BPF with CAP_PERFMON");
}

/* Only the confidentiality mode stops tracing. securityfs, which would name the mode, is often not mounted. */
static int probe_lockdown(struct error *error)
{
    return load_may_read_kernel() ? 0 : error_system(error, "BPF programs may not read kernel memory");
}

/* Loading a program that writes to a process would tell too, but the kernel logs that as a threat. */
static int probe_integrity(struct error *error)
{
    struct buffer modes = {0};
    bool locked =
        buffer_read_file(&modes, SECURITYFS "lockdown", 256) == 0 && strstr(buffer_string(&modes), "[integrity]");

    buffer_free(&modes);
    return locked ? error_set(error, "the kernel is locked down for integrity") : 0;
}

static int probe_btf(struct error *error)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0 ? 0 : error_system(error, "/sys/kernel/btf/vmlinux");
}

static int probe_tracepoints(struct error *error)
{
    return try_tracing(BPF_TRACE_RAW_TP, "sched_process_exec", error);
}

static int probe_fentry(struct error *error)
{
    return try_tracing(BPF_TRACE_FENTRY, "ksys_sync", error);
}

static int probe_kprobes(struct error *error)
{
    return try_event_source("kprobe", "ksys_sync", error);
}

/* A kernel that has this link gets as far as finding that "/" is no program. */
static int probe_uprobe_multi(struct error *error)
{
    int program = load_empty_program(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);
    u64 offset = 0;
    struct {
        u32 program, target, attach_type, flags;
        u64 path, offsets, semaphores, cookies, count;
    } request = {program, 0, ATTACH_UPROBE_MULTI, 0, (size_t) "/", (size_t)&offset, 0, 0, 1};
    bool works = program >= 0 && syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request)) < 0 && errno == EBADF;

    io_close(&program);
    return works ? 0 : error_set(error, "this kernel has no uprobe_multi link");
}

/* The perf event needs CAP_SYS_ADMIN, and the link does not. It is on this program's ELF header, which never runs. */
static int probe_uprobes(struct error *error)
{
    return probe_uprobe_multi(error) == 0 ? 0 : try_event_source("uprobe", "/proc/self/exe", error);
}

static int probe_cpu_clock(struct error *error)
{
    return try_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                              .config = PERF_COUNT_SW_CPU_CLOCK,
                                              .sample_period = SECOND},
                     error);
}

/* The first addresses may be per-CPU offsets, and one of those is 0. */
static int probe_kernel_symbols(struct error *error)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    bool shown = false;
    char line[1024];

    if (!file)
        return error_system(error, "/proc/kallsyms");
    for (int count = 0; count < 100 && !shown && fgets(line, sizeof(line), file); count++)
        shown = strtoull(line, NULL, 16) != 0;
    fclose(file);
    return shown ? 0 : error_set(error, "/proc/kallsyms hides its addresses");
}

static int probe_ptrace(struct error *error)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 ? errno : 0);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_system(error, "cannot run a child");
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
    return errno ? error_system(error, "a child may not be traced") : 0;
}

#define ALL_BPF "dtrace, lkst, and recording inside the kernel; ktrace and kstrace "
#define WITH_FALLBACK ALL_BPF "fall back on ptrace"
#define WITHOUT_FALLBACK ALL_BPF "need --backend ptrace"

struct row {
    const char *name;
    int (*probe)(struct error *error);
    bool privileged; /* it cannot be tried without the capabilities */
    const char *lost;
    const char *remedy;
    const struct row *lesser; /* a smaller gap, to report if the feature works */
};

static const struct row integrity = {.probe = probe_integrity,
                                     .lost = "dtrace's copyout() and copyoutstr()",
                                     .remedy = "boot without Secure Boot and without lockdown=integrity"};

static const struct row rows[FEATURE_LIMIT] = {
    [FEATURE_CAPABILITIES] = {"capabilities", probe_capabilities, false, WITH_FALLBACK,
                              "run as root, or with CAP_BPF and CAP_PERFMON"},
    [FEATURE_LOCKDOWN] = {"no lockdown", probe_lockdown, true, WITH_FALLBACK,
                          "run outside a container or user namespace, and boot without lockdown=confidentiality",
                          &integrity},
    [FEATURE_BTF] = {"BTF", probe_btf, false, WITHOUT_FALLBACK,
                     "mount sysfs, or use a kernel built with CONFIG_DEBUG_INFO_BTF"},
    [FEATURE_TRACEPOINTS] = {"tracepoints", probe_tracepoints, true, WITHOUT_FALLBACK,
                             "run outside a container, on Linux 6.1 or later built with CONFIG_BPF_EVENTS"},
    [FEATURE_FENTRY] = {"fentry", probe_fentry, true, "dtrace's fbt provider, unless kprobes work",
                        "use a kernel that allows it, built with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS"},
    [FEATURE_KPROBES] = {"kprobes", probe_kprobes, true, "dtrace's fbt provider, unless fentry works",
                         "run as root on a kernel built with CONFIG_KPROBE_EVENTS"},
    [FEATURE_UPROBES] = {"uprobes", probe_uprobes, true, "probes in programs: dtrace's pid and USDT providers",
                         "run as root on a kernel built with CONFIG_UPROBE_EVENTS"},
    [FEATURE_UPROBE_MULTI] = {"multi-attach", probe_uprobe_multi, true,
                              "speed: each probe in a program takes about 100 ms to detach", "use Linux 6.6 or later"},
    [FEATURE_CPU_CLOCK] = {"CPU clock", probe_cpu_clock, true, "dtrace's profile and tick providers",
                           "run as root on a kernel built with CONFIG_PERF_EVENTS"},
    [FEATURE_KERNEL_SYMBOLS] = {"kernel symbols", probe_kernel_symbols, false, "the names in kernel stacks",
                                "run as root or with CAP_SYSLOG, with the sysctl kernel.kptr_restrict below 2"},
    [FEATURE_PTRACE] = {"ptrace", probe_ptrace, false, "the slower recorder that needs no privilege",
                        "allow ptrace in the container, and keep the sysctl kernel.yama.ptrace_scope below 2"},
};

static bool can_try(const struct row *row)
{
    return !row->privileged || load_is_permitted();
}

int feature_require(enum feature feature, struct error *error)
{
    const struct row *row = &rows[can_try(&rows[feature]) ? feature : FEATURE_CAPABILITIES];

    load_prepare(error);
    return row->probe(error) == 0 ? 0 : error_set(error, "%s: %s; %s", row->name, error->text, row->remedy);
}

static void report_gap(struct buffer *out, const struct row *row, const struct error *error)
{
    buffer_format(out, "no: %s\n%16slost: %s\n%16sremedy: %s\n", error->text, "", row->lost, "", row->remedy);
}

bool features_report(struct buffer *out)
{
    struct utsname names = {0};
    struct error error;
    bool records = true;

    uname(&names);
    load_prepare(&error);
    buffer_format(out, "Linux %s on %s, as user %u\n", names.release, names.machine, geteuid());
    for (const struct row *row = rows; row < rows + FEATURE_LIMIT; row++) {
        buffer_format(out, "%-15s ", row->name);
        if (!can_try(row)) {
            buffer_text(out, "unknown: trying it needs the capabilities\n");
        } else if (row->probe(&error) < 0) {
            report_gap(out, row, &error);
            records &= row - rows > FEATURE_TRACEPOINTS;
        } else if (row->lesser && row->lesser->probe(&error) < 0) {
            report_gap(out, row->lesser, &error);
        } else {
            buffer_text(out, "yes\n");
            if (row->lesser == &integrity && access(SECURITYFS "lsm", F_OK) < 0)
                buffer_format(out, "%16sunknown: a lockdown for integrity alone, as securityfs is not mounted\n", "");
        }
    }
    return records;
}
