#include "report/concerns.h"

#include <fnmatch.h>

#include "abi/values.h"
#include "decode/path.h"

#define ON(topic, name) [CALL_##name] = TOPIC_##topic
static const u8 call_topics[CALL_ID_LIMIT] = {
    ON(IDENTITY, setuid),
    ON(IDENTITY, setgid),
    ON(IDENTITY, setreuid),
    ON(IDENTITY, setregid),
    ON(IDENTITY, setresuid),
    ON(IDENTITY, setresgid),
    ON(IDENTITY, setfsuid),
    ON(IDENTITY, setfsgid),
    ON(IDENTITY, setgroups),
    ON(IDENTITY, capset),
    ON(IDENTITY, seccomp),
    ON(IDENTITY, landlock_restrict_self),
    ON(IDENTITY, lsm_set_self_attr),
    ON(IDENTITY, prctl),
    ON(PTRACE, ptrace),
    ON(PTRACE, process_vm_readv),
    ON(PTRACE, process_vm_writev),
    ON(PTRACE, pidfd_getfd),
    ON(MOUNTS, mount),
    ON(MOUNTS, umount),
    ON(MOUNTS, umount2),
    ON(MOUNTS, pivot_root),
    ON(MOUNTS, chroot),
    ON(MOUNTS, fchroot),
    ON(MOUNTS, move_mount),
    ON(MOUNTS, fsopen),
    ON(MOUNTS, fsmount),
    ON(MOUNTS, fspick),
    ON(MOUNTS, mount_setattr),
    ON(MOUNTS, open_tree),
    ON(MOUNTS, open_tree_attr),
    ON(MOUNTS, unshare),
    ON(MOUNTS, setns),
    ON(MOUNTS, swapon),
    ON(MOUNTS, swapoff),
    ON(MOUNTS, clone),
    ON(MOUNTS, clone3),
    ON(KERNEL, init_module),
    ON(KERNEL, finit_module),
    ON(KERNEL, delete_module),
    ON(KERNEL, kexec_load),
    ON(KERNEL, kexec_file_load),
    ON(KERNEL, bpf),
    ON(KERNEL, reboot),
    ON(KERNEL, sethostname),
    ON(KERNEL, setdomainname),
    ON(KERNEL, settimeofday),
    ON(KERNEL, clock_settime),
    ON(KERNEL, adjtimex),
    ON(KERNEL, clock_adjtime),
    ON(KERNEL, iopl),
    ON(KERNEL, ioperm),
    ON(KERNEL, acct),
};

/* Requests that type at a terminal, configure the network, or make a device. */
static const struct {
    u32 request;
    enum topic topic;
} request_topics[] = {
    {0x5412, TOPIC_PTRACE},     /* TIOCSTI */
    {0x890b, TOPIC_KERNEL},     /* SIOCADDRT */
    {0x890c, TOPIC_KERNEL},     /* SIOCDELRT */
    {0x8914, TOPIC_KERNEL},     /* SIOCSIFFLAGS */
    {0x8916, TOPIC_KERNEL},     /* SIOCSIFADDR */
    {0x891c, TOPIC_KERNEL},     /* SIOCSIFNETMASK */
    {0x8924, TOPIC_KERNEL},     /* SIOCSIFHWADDR */
    {0x8955, TOPIC_KERNEL},     /* SIOCSARP */
    {0x400454ca, TOPIC_KERNEL}, /* TUNSETIFF */
    {0x4c00, TOPIC_MOUNTS},     /* LOOP_SET_FD */
    {0x4c0a, TOPIC_MOUNTS},     /* LOOP_CONFIGURE */
};

/* A socket that is contacted, or a file that is changed. */
static const struct {
    const char *pattern, *daemon;
} daemons[] = {
    {"*/dbus/*", "D-Bus"},
    {"*/run/user/*/bus", "D-Bus"},
    {"*/dbus-*", "D-Bus"},
    {"*/systemd/private", "systemd"},
    {"*/systemd/system/*", "systemd"},
    {"*/systemd/user/*", "systemd"},
    {"*/spool/cron/*", "cron"},
    {"/etc/cron*", "cron"},
    {"/var/spool/at*", "at"},
    {"*docker.sock", "a container engine"},
    {"*:237[56]", "a container engine"},
    {"*containerd.sock", "a container engine"},
    {"*podman.sock", "a container engine"},
    {"*crio.sock", "a container engine"},
    {"*/lxd/unix.socket", "a container engine"},
    {"*/incus/unix.socket", "a container engine"},
    {"*/libvirt*-sock", "libvirt"},
    {"*/snapd*.socket", "snapd"},
    {"*/tmux-*/*", "tmux"},
    {"*/.X11-unix/*", "the X server"},
};

enum {
    SHARED_MEMORY_EXECUTE = 0100000,
    READ_IMPLIES_EXECUTE = 0x400000,
    NEW_NAMESPACES = 0x7e020000,
};

const char *concern_memory(const struct call *call)
{
    enum call_id id = call->row->id;
    u64 protection = call->slots[2];

    if (id == CALL_personality)
        return (u32)call->slots[0] != ~0U && call->slots[0] & READ_IMPLIES_EXECUTE ? "all readable memory executable"
                                                                                   : NULL;
    if (id == CALL_shmat)
        return call_argument(call, 2) & SHARED_MEMORY_EXECUTE ? "shared and executable" : NULL;
    if ((id != CALL_mmap && id != CALL_mprotect && id != CALL_pkey_mprotect) || !(protection & ABI_PROT_EXEC))
        return NULL;
    if (protection & ABI_PROT_WRITE)
        return "writable and executable at once";
    if (id != CALL_mmap)
        return "made executable after it was mapped";
    return call->files[4] && call->files[4]->kind == FILE_OTHER ? "executable, from a file in memory" : NULL;
}

/* Whether a call that is sometimes of note is so this time. */
static bool is_notable(const struct call *call)
{
    /* PR_SET_KEEPCAPS, PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_SECUREBITS, PR_SET_NO_NEW_PRIVS, PR_CAP_AMBIENT */
    const u64 options = 1ULL << 8 | 1ULL << 22 | 1ULL << 24 | 1ULL << 28 | 1ULL << 38 | 1ULL << 47;
    const struct blob *arguments = call_blob_of_type(call, BLOB_CLONE_ARGS, 0);
    u64 flags = call->slots[0];

    if (call->row->id == CALL_prctl)
        return (u32)flags < 64 && options >> (u32)flags & 1;
    if (call->row->id == CALL_clone3)
        flags =
            arguments && arguments->length >= sizeof(u64) ? abi_type_load(&type_u64, call->abi, arguments->bytes) : 0;
    return (call->row->id != CALL_clone && call->row->id != CALL_clone3) || flags & NEW_NAMESPACES;
}

enum topic concern_topic(const struct call *call)
{
    for (size_t i = 0; call->row->id == CALL_ioctl && i < COUNT_OF(request_topics); i++)
        if (request_topics[i].request == (u32)call->slots[1])
            return request_topics[i].topic;
    return call_topics[call->row->id] && is_notable(call) ? call_topics[call->row->id] : TOPIC_NONE;
}

bool concern_hides_file(const char *path)
{
    static const char *const links[] = {"/proc/*/fd/*", "/proc/*/root/*", "/proc/*/cwd/*", "/proc/*/exe"};

    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (fnmatch(links[i], path, 0) == 0)
            return true;
    return false;
}

const char *concern_daemon(const char *name, struct buffer *scratch)
{
    scratch->length = 0;
    path_flatten(scratch, NULL, name, strlen(name));
    for (size_t i = 0; i < COUNT_OF(daemons); i++)
        if (fnmatch(daemons[i].pattern, name, 0) == 0 || fnmatch(daemons[i].pattern, buffer_string(scratch), 0) == 0)
            return daemons[i].daemon;
    return NULL;
}
