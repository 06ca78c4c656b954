/*
 * Makes every harmless system call, in an empty working directory, with arguments that are the same on every run.
 * A call that would change the machine is given something that does not exist, or is left out.
 */
#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/sockios.h>

#include "every_call.h"

#define SIGUSR1 10
#define SIGUSR2 12
#define SIGCHLD 17
#define BIT(signal) (1 << ((signal)-1))
#define MISSING "missing/file"

#ifdef __i386__
#define __NR_newfstatat __NR_fstatat64
#undef __NR_mmap
#define __NR_mmap __NR_mmap2
#endif

/* For what the kernel fills in. */
static long long out[512];
static int *const pair = (int *)&out[500];
static long pid, file;

static void open_and_transfer(void)
{
    long *two_parts = LONGS((long)"ab", 2, (long)"cde", 3), *room = LONGS((long)out, 2, (long)&out[1], 8);

    file = CALL(openat, AT_FDCWD, "file", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
    CALL(write, file, "hello, world\n\0\1\377\"\\ and on past thirty-two bytes", 47);
    CALL(pwrite64, file, "HE", 2, WIDE(0));
    CALL(writev, file, two_parts, 2);
    CALL(pwritev, file, two_parts, 2, 52, 0);
    CALL(pwritev2, file, two_parts, 2, 57, 0, RWF_DSYNC);
    CALL(lseek, file, 1, SEEK_SET);
    CALL(read, file, out, 5);
    CALL(pread64, file, out, 100, WIDE(7));
    CALL(readv, file, room, 2);
    CALL(preadv, file, room, 2, 58, 0);
    CALL(preadv2, file, room, 2, 0, 0, 0);
    CALL(read, -1, out, 5);
    CALL(close, CALL(openat2, AT_FDCWD, ".", ((long long[]){O_RDONLY | O_DIRECTORY, 0, 8}), 24));
    CALL(pipe2, pair, O_CLOEXEC | O_NONBLOCK);
    CALL(sendfile, pair[1], file, LONGS(2), 4);
    CALL(splice, file, ((long long[]){1}), pair[1], 0, 3, 2);
    CALL(vmsplice, -1, 0, 0, 0);
    CALL(tee, pair[0], -1, 2, 2);
    CALL(copy_file_range, file, ((long long[]){0}), file, ((long long[]){62}), 2, 0);
    CALL(ioctl, pair[0], FIONREAD, out);
    CALL(fcntl, pair[0], F_GETPIPE_SZ);
    CALL(fsync, file);
    CALL(fdatasync, file);
    CALL(syncfs, pair[0]);
    CALL(sync_file_range, file, WIDE(0), WIDE(8), SYNC_FILE_RANGE_WRITE);
    CALL(fallocate, file, 1, WIDE(0), WIDE(8));
    CALL(fadvise64, file, WIDE(0), 8, 2);
    CALL(readahead, file, WIDE(0), 8);
    CALL(flock, file, LOCK_EX | LOCK_NB);
}

static void control_descriptors(void)
{
    CALL(dup3, CALL(dup, file), 40, O_CLOEXEC);
    CALL(fcntl, file, F_DUPFD_CLOEXEC, 41);
    CALL(fcntl, 40, F_GETFD);
    CALL(fcntl, 40, F_SETFD, 0);
    CALL(fcntl, 40, F_GETFD);
    CALL(fcntl, 40, F_SETFL, O_APPEND | O_NONBLOCK);
    CALL(fcntl, 40, F_GETFL);
    CALL(fcntl, 40, F_SETLK, NEW(flock, F_WRLCK, SEEK_SET, 3, 7));
    CALL(fcntl, 40, F_OFD_GETLK, NEW(flock64, F_RDLCK, SEEK_SET, 20, 2));
    CALL(fcntl, 40, F_GETOWN_EX, out);
    CALL(fcntl, 40, F_SETSIG, SIGUSR1);
    CALL(fcntl, 40, F_GETSIG);
    CALL(fcntl, 40, F_GETLEASE);
    CALL(ioctl, 40, FIOCLEX);
    CALL(ioctl, 40, FIONBIO, INTS(0));
    CALL(ioctl, 40, FICLONE, -1);
    CALL(ioctl, 40, FS_IOC_GETFLAGS, out);
    CALL(ioctl, 40, _IOR(0xee, 0xee, int), out);
    CALL(close_range, 40, 41, 0);

    long memory = CALL(memfd_create, "name", 3);
    CALL(fcntl, memory, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK);
    CALL(fcntl, memory, F_GET_SEALS);
    CALL(close, CALL(memfd_secret, O_CLOEXEC));

    long terminal = CALL(openat, AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY);
    CALL(fstat, terminal, out);
    CALL(ioctl, terminal, TCGETS, out);
    CALL(ioctl, terminal, TCSETSW, out);
    CALL(ioctl, terminal, TIOCSWINSZ, ((short[]){24, 80, 0, 0}));
    CALL(ioctl, terminal, TIOCGWINSZ, out);
    CALL(ioctl, terminal, TIOCSPTLCK, INTS(0));
    CALL(ioctl, terminal, TIOCGPGRP, out);
    CALL(ioctl, terminal, TCFLSH, TCIOFLUSH);
    CALL(ioctl, terminal, TCXONC, TCOON);
}

static void use_names(void)
{
    CALL(umask, 022);
    CALL(mkdirat, AT_FDCWD, "folder", 0755);
    CALL(mknodat, AT_FDCWD, "folder/fifo", 0010600, 0);
    CALL(mknodat, AT_FDCWD, MISSING, 0020600, 0x103);
    CALL(symlinkat, "file", AT_FDCWD, "link");
    CALL(linkat, AT_FDCWD, "link", AT_FDCWD, "hard", AT_SYMLINK_FOLLOW);
    CALL(renameat, AT_FDCWD, "hard", AT_FDCWD, "harder");
    CALL(renameat2, AT_FDCWD, "harder", AT_FDCWD, "file", RENAME_NOREPLACE);
    CALL(unlinkat, AT_FDCWD, "harder", 0);
    CALL(readlinkat, AT_FDCWD, "link", out, 64);
    CALL(truncate, "file", 100);
    CALL(ftruncate, file, 123);
    CALL(fchmod, file, 04700);
    CALL(fchmodat, AT_FDCWD, "file", 0640);
    CALL(fchown, file, -1, -1);
    CALL(fchownat, AT_FDCWD, "link", -1, -1, AT_SYMLINK_NOFOLLOW);
    CALL(utimensat, AT_FDCWD, "file", LONGS(1000000000, 5, 1200000000, 6), 0);
    CALL(utimensat, file, 0, LONGS(0, (1 << 30) - 2, 0, (1 << 30) - 2), 0);
    CALL(newfstatat, AT_FDCWD, "file", out, AT_SYMLINK_NOFOLLOW);
    CALL(statx, AT_FDCWD, "file", AT_STATX_DONT_SYNC, 0x7ff, out);
    CALL(statfs, "/proc", out);
    CALL(fstatfs, pair[0], out);
    CALL(faccessat, AT_FDCWD, "file", 6);
    CALL(faccessat2, AT_FDCWD, MISSING, 0, AT_EACCESS);
    CALL(name_to_handle_at, AT_FDCWD, MISSING, 0, 0, 0);
    CALL(open_by_handle_at, -1, 0, O_RDONLY);

    long folder = CALL(openat, AT_FDCWD, "folder", O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    CALL(getdents64, folder, out, 1024);
    CALL(getdents64, folder, out, 1024);
    CALL(fchdir, folder);
    CALL(chdir, "..");
    CALL(getcwd, out, 1024);

    CALL(setxattr, "file", "user.a", "one", 3, 1);
    CALL(lsetxattr, "file", "user.b", "two\n", 4, 0);
    CALL(fsetxattr, file, "user.a", "", 0, 2);
    CALL(getxattr, "file", "user.b", out, 16);
    CALL(lgetxattr, "file", "user.b", 0, 0);
    CALL(fgetxattr, file, "user.c", out, 16);
    CALL(removexattr, "file", "user.a");
    CALL(listxattr, "file", out, 64);
    CALL(llistxattr, "file", 0, 0);
    CALL(lremovexattr, "file", "user.b");
    CALL(flistxattr, file, out, 64);
    CALL(fremovexattr, file, "user.b");
}

static void fail_to_mount(void)
{
    CALL(mount, "none", MISSING, "tmpfs", 6, "size=1m");
    CALL(mount, "file", MISSING, 0, 0x5000, 0);
    CALL(umount2, MISSING, 2);
    CALL(pivot_root, MISSING, MISSING);
    CALL(chroot, MISSING);
    CALL(swapon, MISSING, 0);
    CALL(swapoff, MISSING);
    CALL(acct, MISSING);
    CALL(quotactl, 0x80000100, MISSING, 0, 0);
    CALL(quotactl_fd, -1, 0x80000100, 0, 0);
    CALL(open_tree, AT_FDCWD, MISSING, O_CLOEXEC);
    CALL(move_mount, AT_FDCWD, MISSING, AT_FDCWD, MISSING, 0);
    CALL(fspick, AT_FDCWD, MISSING, 1);
    CALL(mount_setattr, AT_FDCWD, MISSING, AT_RECURSIVE, ((long long[]){1, 2, 0, 0}), 32);
    long context = CALL(fsopen, "tmpfs", 1);
    CALL(fsconfig, context, 1, "size", "1m", 0);
    CALL(fsmount, -1, 1, 1);
    CALL(close, context);
}

static void wait_for_descriptors(void)
{
    long event = CALL(eventfd2, 1, O_CLOEXEC), poller = CALL(epoll_create1, O_CLOEXEC);
    int *mask = INTS(BIT(SIGUSR2), 0);

    CALL(dup3, event, 20, 0);
#ifdef __aarch64__
    CALL(epoll_ctl, poller, 1, 20, INTS(0x80000001, 0, 7, 1));
#else
    CALL(epoll_ctl, poller, 1, 20, INTS(0x80000001, 7, 1));
#endif
    CALL(epoll_pwait, poller, out, 4, 0, mask, 8);
    CALL(epoll_pwait2, poller, out, 4, ((long long[]){0, 0}), 0, 8);
    CALL(epoll_ctl, poller, 2, 20, 0);
    CALL(ppoll, INTS(20, 5, -1, 1), 2, LONGS(0, 0), mask, 8);
    CALL(pselect6, 21, LONGS(1 << 20), 0, LONGS(1 << 20), LONGS(0, 0), LONGS((long)mask, 8));

    long watcher = CALL(inotify_init1, O_NONBLOCK);
    CALL(inotify_rm_watch, watcher, CALL(inotify_add_watch, watcher, "file", 0x102));
    CALL(fanotify_init, 0x80000001, O_RDONLY);
    CALL(fanotify_mark, -1, 1, WIDE(2), AT_FDCWD, "file");

    long context = 0;
    CALL(io_setup, 1, &context);
    CALL(io_submit, context, 0, 0);
    CALL(io_cancel, context, 0, 0);
    CALL(io_getevents, context, 0, 1, out, LONGS(0, 0));
    CALL(io_pgetevents, context, 0, 1, out, LONGS(0, 0), 0);
    CALL(io_destroy, context);
    CALL(io_uring_setup, 0, 0);
    CALL(io_uring_enter, -1, 1, 0, 1, 0, 0);
    CALL(io_uring_register, -1, 1, 0, 0);
}

static void use_memory(void)
{
    long page = CALL(mmap, 0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CALL(brk, 0);
    CALL(mprotect, page, 4096, PROT_READ);
    CALL(pkey_mprotect, page, 4096, PROT_READ | PROT_WRITE, -1);
    CALL(pkey_alloc, 1, 2);
    CALL(pkey_free, 15);
    CALL(madvise, page, 4096, MADV_DONTNEED);
    CALL(msync, page, 4096, MS_SYNC);
    CALL(mincore, page + 1, 4096, out);
    CALL(mlock, page, 4096);
    CALL(mlock2, page, 4096, MLOCK_ONFAULT);
    CALL(munlock, page, 4096);
    CALL(mlockall, MCL_ONFAULT);
    CALL(munlockall);
    CALL(remap_file_pages, page, 4096, 0, 0, MAP_SHARED);
    CALL(mbind, page, 4096, 0, 0, 0, 0);
    CALL(set_mempolicy, 0, 0, 0);
    CALL(get_mempolicy, out, 0, 0, 0, 0);
    CALL(set_mempolicy_home_node, page, 4096, 0, 0);
    CALL(migrate_pages, 0, 0, 0, 0);
    CALL(move_pages, 0, 0, 0, 0, 0, 0);
    CALL(process_vm_readv, pid, 0, 0, 0, 0, 0);
    CALL(process_vm_writev, pid, 0, 0, 0, 0, 0);
    CALL(process_madvise, -1, LONGS(page, 4096), 1, MADV_COLD, 0);
    CALL(process_mrelease, -1, 0);
    CALL(munmap, CALL(mremap, page, 8192, 16384, MREMAP_MAYMOVE), 16384);
    CALL(membarrier, 0, 0);
    CALL(close, CALL(userfaultfd, O_CLOEXEC | 1));

    int word = 1;
    CALL(futex, &word, FUTEX_WAIT_PRIVATE, 1, LONGS(0, 1000));
    CALL(futex, &word, FUTEX_WAKE_PRIVATE, 0x7fffffff);
    CALL(futex, &word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0, 0, 0, FUTEX_BITSET_MATCH_ANY);
    CALL(futex, &word, FUTEX_CMP_REQUEUE, 1, 2, out, 1);
    CALL(futex, &word, FUTEX_UNLOCK_PI_PRIVATE);
    CALL(futex_waitv, 0, 0, 0, 0, 1);
    CALL(get_robust_list, 0, out, &out[1]);
    CALL(set_robust_list, 0, 1);
    CALL(rseq, 0, 0, 0, 0);
}

static void pass_messages(void)
{
    long header = sizeof(long) + 8, *part = LONGS((long)"hi", 2), *room = LONGS((long)out, 16);
    struct {
        long length;
        int level, type, fd;
    } rights = {header + 4, 1, 1, (int)file};

    CALL(socketpair, 1, 2 | O_CLOEXEC, 0, pair);
    CALL(sendmsg, pair[0], LONGS(0, 0, (long)part, 1, (long)&rights, sizeof(rights), 0), 0x4000);
    CALL(recvmsg, pair[1], LONGS(0, 0, (long)room, 1, (long)&out[8], 64, 0), 0x40000000);
    CALL(fdatasync, pair[1] + 1);
    CALL(sendmmsg, pair[0], LONGS(0, 0, (long)part, 1, 0, 0, 0, 0, 0, 0, (long)part, 1, 0, 0, 0, 0), 2, 0);
    CALL(recvmmsg, pair[1], LONGS(0, 0, (long)room, 1, 0, 0, 0, 0), 1, 0x40, 0);
    CALL(getsockopt, pair[0], 1, 17, out, INTS(12));
    CALL(shutdown, pair[0], 2);
}

static void use_sockets(void)
{
    static const char path[] = "\1\0socket", abstract[] = "\1\0\0no such\n";
    static const char inet[16] = "\2\0\0\11\177\0\0\1", any_port[16] = "\2\0\0\0\177\0\0\1";
    static const char inet6[28] = "\12\0\0\11\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1";
    long server = CALL(socket, 1, 1, 0), client = CALL(socket, 1, 1 | O_NONBLOCK, 0);

    CALL(bind, server, path, sizeof(path));
    CALL(listen, server, 4);
    CALL(connect, -1, abstract, sizeof(abstract) - 1);
    CALL(connect, client, path, sizeof(path));
    long accepted = CALL(accept4, server, out, INTS(110), O_CLOEXEC);
    CALL(getsockname, server, out, INTS(110));
    CALL(getpeername, client, out, INTS(110));
    CALL(sendto, client, "data", 4, 0x4000, 0, 0);
    CALL(recvfrom, accepted, out, 16, 2, 0, 0);

    long tcp = CALL(socket, 2, 1, 6);
    CALL(setsockopt, tcp, 1, 2, INTS(1), 4);
    CALL(setsockopt, tcp, 1, 13, INTS(1, 5), 8);
    CALL(setsockopt, tcp, 1, 20, LONGS(1, 0), 2 * sizeof(long));
    CALL(setsockopt, tcp, 6, 1, INTS(1), 4);
    CALL(setsockopt, tcp, 0, 1, INTS(16), 4);
    CALL(getsockopt, tcp, 1, 4, out, INTS(4));
    CALL(getsockopt, tcp, 1, 3, out, INTS(8));
    CALL(bind, tcp, any_port, sizeof(any_port));
    CALL(listen, tcp, 1);
    CALL(getsockname, tcp, out, INTS(16));
    long caller = CALL(socket, 2, 1, 0);
    CALL(connect, caller, out, 16);
    CALL(write, caller, "over TCP", 8);
    CALL(read, CALL(accept4, tcp, 0, 0, 0), out, 16);
    CALL(connect, -1, inet, sizeof(inet));
    CALL(sendto, -1, "", 0, 0, inet6, sizeof(inet6));
    CALL(socket, 16, 3, 0);
    CALL(bind, -1, INTS(16, 0, 1), 12);
    CALL(ioctl, tcp, SIOCGIFINDEX, ((char[40]){"lo"}));
    CALL(ioctl, tcp, SIOCGIFFLAGS, ((char[40]){"lo"}));
    CALL(ioctl, tcp, SIOCGIFMTU, ((char[40]){"lo"}));
    CALL(ioctl, tcp, SIOCGIFHWADDR, ((char[40]){"lo"}));
    CALL(ioctl, tcp, SIOCGIFADDR, ((char[40]){"nowhere"}));
#ifdef __i386__
    CALL(socketcall, 3, LONGS(-1, (long)inet, sizeof(inet)));
    CALL(socketcall, 9, LONGS(client, (long)"old", 3, 0));
    CALL(socketcall, 10, LONGS(accepted, (long)out, 16, 0));
#else
    CALL(accept, -1, 0, 0);
#endif
}

static void use_ipc(void)
{
    long memory = CALL(shmget, 0, 4096, 01600), set = CALL(semget, 0, 2, 0600), queue = CALL(msgget, 0, 03600);
    short *raise = (short[]){1, 2, 0x1000};

    CALL(shmdt, CALL(shmat, memory, 0, 010000));
    CALL(shmctl, memory, 2, out);
    CALL(shmctl, memory, 0, 0);
#ifdef __i386__
    CALL(ipc, 1, set, 1, 0, raise);
    CALL(semtimedop_time64, set, raise, 1, ((long long[]){1, 0}));
#else
    CALL(semop, set, raise, 1);
    CALL(semtimedop, set, raise, 1, LONGS(1, 0));
#endif
    CALL(semctl, set, 1, 12, 0);
    CALL(semctl, set, 0, 2, out);
    CALL(semctl, set, 0, 0, 0);
    CALL(msgsnd, queue, LONGS(7, 'h' | 'i' << 8), 2, 04000);
    CALL(msgrcv, queue, out, 2, 0, 04000);
    CALL(msgctl, queue, 2, out);
    CALL(msgctl, queue, 0, 0);

    CALL(mq_open, "no/such", O_RDWR | O_CREAT, 0600, LONGS(0, 2, 16, 0, 0, 0, 0, 0));
    CALL(mq_timedsend, -1, "text", 4, 1, LONGS(1, 2));
    CALL(mq_timedreceive, -1, out, 16, 0, 0);
    CALL(mq_notify, -1, 0);
    CALL(mq_getsetattr, -1, 0, out);
    CALL(mq_unlink, "no/such");
}

static void handle(int signal)
{
    (void)signal;
}

static void use_signals(void)
{
    int *first = INTS(BIT(SIGUSR1), 0), *second = INTS(BIT(SIGUSR2), 0), queued[32] = {SIGUSR2, 0, -1};

    queued[sizeof(long) == 8 ? 6 : 5] = 42;
    CALL(rt_sigaction, SIGUSR1, LONGS((long)handle, 0x14000004, (long)leave_handler, BIT(2) | BIT(15), 0), out, 8);
    CALL(sigaltstack, LONGS((long)out, 2, 4096), out);
    CALL(rt_sigprocmask, 2, INTS(BIT(SIGUSR2) | BIT(SIGCHLD), 0), 0, 8);
    CALL(kill, pid, SIGUSR1);
    CALL(tkill, pid, 0);
    CALL(rt_sigqueueinfo, pid, SIGUSR2, queued);
    CALL(rt_sigpending, out, 8);
    CALL(rt_sigtimedwait, second, out, LONGS(0, 0), 8);
    CALL(rt_tgsigqueueinfo, pid, pid, 0, queued);
    CALL(rt_sigprocmask, 0, first, out, 8);
    CALL(tgkill, pid, pid, SIGUSR1);
    CALL(rt_sigsuspend, second, 8);
    CALL(signalfd4, -1, second, 8, O_CLOEXEC);

    long self = CALL(pidfd_open, pid, 0);
    CALL(pidfd_send_signal, self, 0, 0, 0);
    CALL(pidfd_getfd, self, file, 0);
    CALL(restart_syscall);
}

static void use_time(void)
{
    long *hour = LONGS(0, 0, 3600, 0), *never = LONGS(0, 0, 0, 0);
    int timer = 0;

    CALL(gettimeofday, out, 0);
    CALL(clock_gettime, 1, out);
    CALL(clock_getres, 1, out);
    CALL(clock_settime, 1, LONGS(0, 0));
    CALL(adjtimex, 0);
    CALL(clock_adjtime, 1, 0);
    CALL(nanosleep, LONGS(0, 1000), out);
    CALL(clock_nanosleep, 1, 1, LONGS(0, 1), 0);
    CALL(getitimer, 2, out);
    CALL(setitimer, 1, LONGS(1, 2, 3600, 4), out);
    CALL(timer_create, 1, 0, &timer);
    CALL(timer_create, 0, ((long[16]){5, SIGUSR2}), &timer);
    CALL(timer_gettime, timer, out);
    CALL(timer_settime, timer, 0, hour, out);
    CALL(timer_getoverrun, timer);
    CALL(timer_delete, timer);
    CALL(times, out);

    long fd = CALL(timerfd_create, 7, O_CLOEXEC);
    CALL(timerfd_settime, fd, 1, never, 0);
    CALL(timerfd_gettime, fd, out);
}

static void ask_about_self(void)
{
    CALL(getppid);
    CALL(set_tid_address, 0);
    CALL(gettid);
    CALL(getpgid, 0);
    CALL(getsid, 0);
    CALL(setpgid, 0, -1);
    CALL(setuid, -1);
    CALL(setgid, -1);
    CALL(setreuid, -1, CALL(geteuid));
    CALL(setregid, -1, CALL(getegid));
    CALL(setresuid, CALL(getuid), -1, -1);
    CALL(setresgid, CALL(getgid), -1, -1);
    CALL(getresuid, out, &out[1], &out[2]);
    CALL(getresgid, out, &out[1], &out[2]);
    CALL(setfsuid, -1);
    CALL(setfsgid, -1);
    CALL(setgroups, 2, INTS(5, 6));
    CALL(getgroups, 64, out);
    CALL(capget, INTS(0x20080522, 0), out);
    CALL(capset, INTS(0x20080522, 1), INTS(1, 3, 0, 0, 4, 0));
    CALL(personality, -1);
    CALL(setrlimit, 4, LONGS(0, 2048));
    CALL(getrlimit, 4, out);
    CALL(prlimit64, 0, 4, ((long long[]){0, 1000}), out);
    CALL(getrusage, -1, out);
    CALL(uname, out);
    CALL(sysinfo, out);
    CALL(getrandom, out, 0, 1);
    CALL(syslog, 10, 0, 0);
    CALL(unshare, CLONE_FS | CLONE_FILES);
    CALL(setns, -1, CLONE_NEWNET);
    CALL(kcmp, pid, pid, 1, 0, 0);
    CALL(ptrace, 7, 0x7fffffff, 0, SIGUSR1);
}

static void schedule(void)
{
    CALL(sched_yield);
    CALL(getcpu, 0, 0, 0);
    CALL(setpriority, 0, 0, 5);
    CALL(getpriority, 0, 0);
    CALL(ioprio_set, 1, 0, 2 << 13 | 6);
    CALL(ioprio_get, 1, 0);
    CALL(sched_setscheduler, 0, SCHED_BATCH, INTS(0));
    CALL(sched_getscheduler, 0);
    CALL(sched_setparam, 0, INTS(0));
    CALL(sched_getparam, 0, out);
    CALL(sched_get_priority_max, SCHED_FIFO);
    CALL(sched_get_priority_min, SCHED_RR);
    CALL(sched_rr_get_interval, -1, out);
    CALL(sched_setaffinity, 0, CALL(sched_getaffinity, 0, 128, out), out);
    CALL(sched_setattr, 0, ((int[12]){48, SCHED_BATCH, 1, 0, 6}), 0);
    CALL(sched_getattr, 0, out, 48, 0);
}

static void confine_self(void)
{
    long long allow = 0x7fff0000LL << 32 | 6;

    CALL(prctl, PR_SET_NAME, "renamed");
    CALL(prctl, PR_GET_NAME, out);
    CALL(prctl, PR_SET_PDEATHSIG, 9);
    CALL(prctl, PR_GET_PDEATHSIG, out);
    CALL(prctl, PR_GET_DUMPABLE);
    CALL(prctl, PR_CAPBSET_READ, 21);
    CALL(prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, 0, 0, 0);
    CALL(prctl, PR_GET_SECUREBITS);
    CALL(prctl, PR_SET_TIMERSLACK, 50000);
    CALL(prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    CALL(prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
    CALL(seccomp, 2, 0, INTS(0x7fff0000));
    CALL(seccomp, 1, 2, LONGS(1, (long)&allow));
    CALL(landlock_create_ruleset, 0, 0, 1);
    CALL(landlock_add_rule, -1, 1, 0, 0);
    CALL(landlock_restrict_self, -1, 0);
    CALL(add_key, "user", "name", "text", 4, -8);
    CALL(request_key, "user", "no such key", 0, 0);
    CALL(keyctl, 0, -1, 0);
    CALL(perf_event_open, 0, 0, -1, -1, 8);
    CALL(finit_module, -1, "", 0);
    CALL(delete_module, "no such module", O_NONBLOCK);

    long map = CALL(bpf, 0, INTS(2, 4, 8, 1), 16);
    CALL(bpf, 22, INTS((int)map), 4);
    CALL(bpf, 3, INTS(-1, 0, 0, 0), 16);
}

/* SIGCHLD is blocked, so that it does not arrive at a different moment on each run. */
static void make_children(void)
{
    long long arguments[11] = {[4] = SIGCHLD};
    long child = CALL(clone, SIGCHLD);

    if (child == 0) {
        CALL(setsid);
        CALL(execve, MISSING, LONGS((long)"one", (long)"", 0), LONGS((long)"A=1", 0));
        CALL(execveat, AT_FDCWD, MISSING, 0, 0, 0);
        CALL(exit, 3);
    }
    CALL(wait4, child, out, 0, &out[1]);
    child = CALL(clone3, arguments, sizeof(arguments));
    if (child == 0)
        CALL(kill, CALL(getpid), 15);
    CALL(waitid, 1, child, out, 4, 0);
}

/* Those that the C library's headers may not have. Each is given something that makes it fail, or only reads. */
static void make_new_calls(void)
{
    CALL_NUMBER(451, file, ((long long[]){0, 4096}), out, 0);
    CALL_NUMBER(452, AT_FDCWD, MISSING, 0600, AT_SYMLINK_NOFOLLOW);
    CALL_NUMBER(453, 0, 0, -1);
    CALL_NUMBER(454, out, 1, 1, 130);
    CALL_NUMBER(455, out, 1, 0, 130, 0, 1);
    CALL_NUMBER(456, 0, 0, 1, 1);
    CALL_NUMBER(457, 0, out, 0, 0);
    CALL_NUMBER(458, 0, out, 0, 0);
    CALL_NUMBER(459, 100, 0, 0, 0);
    CALL_NUMBER(460, 100, 0, 0, 0);
    CALL_NUMBER(461, 0, 0, 0);
    CALL_NUMBER(462, 1, 0, 0);
    CALL_NUMBER(463, AT_FDCWD, MISSING, 0, "user.a", INTS(0, 0, 0, 1), 16);
    CALL_NUMBER(464, AT_FDCWD, MISSING, 0, "user.a", INTS(0, 0, 0, 0), 16);
    CALL_NUMBER(465, AT_FDCWD, MISSING, 0, out, 16);
    CALL_NUMBER(466, AT_FDCWD, MISSING, 0, "user.a");
    CALL_NUMBER(467, AT_FDCWD, MISSING, 0, 0, 0);
    CALL_NUMBER(468, AT_FDCWD, MISSING, out, 24, 0);
    CALL_NUMBER(469, AT_FDCWD, MISSING, ((int[6]){0}), 24, 0);
    CALL_NUMBER(470, 0, out, 0, 0);
    CALL_NUMBER(471);
    CALL_NUMBER(472, -1, 0);
    CALL_NUMBER(511, 1, 2, 3, 4, 5, 6);
}

#ifndef __aarch64__
static void make_old_calls(void)
{
    CALL(close, CALL(creat, "old", 0600));
    CALL(getdents, CALL(open, "folder", O_RDONLY), out, 1024);
    CALL(stat, "old", out);
    CALL(lstat, "link", out);
    CALL(access, "old", 4);
    CALL(readlink, "link", out, 2);
    CALL(chmod, "old", 0);
    CALL(chown, "old", -1, -1);
    CALL(lchown, "old", -1, -1);
    CALL(utime, "old", LONGS(1000000000, 0));
    CALL(utimes, "old", LONGS(1000000000, 1, 1000000000, 2));
    CALL(futimesat, AT_FDCWD, "old", 0);
    CALL(link, "old", "older");
    CALL(symlink, "old", "older");
    CALL(rename, "older", "oldest");
    CALL(unlink, "oldest");
    CALL(mkdir, "empty", 0700);
    CALL(rmdir, "empty");
    CALL(mknod, MISSING, 0060600, 0x801);
    CALL(uselib, MISSING);
    CALL(ustat, 0, out);
    CALL(sysfs, 3);
    CALL(pipe, pair);
    CALL(dup2, pair[1], 21);
    CALL(poll, INTS(21, 4), 1, 0);
    CALL(poll, INTS(21, 1), 1, 0);
    CALL(epoll_wait, CALL(epoll_create, 1), out, 1, 0);
    CALL(eventfd, 0);
    CALL(signalfd, -1, INTS(0, 0), 8);
    CALL(inotify_init);
    CALL(alarm, 0);
    CALL(time, 0);
    CALL(getpgrp);
    CALL(modify_ldt, 0, 0, 0);
    CALL(get_thread_area, 0);
    CALL(set_thread_area, 0);
    CALL(arch_prctl, 0x1003, out);
    if (CALL(fork) == 0)
        CALL(exit_group, 0);
    CALL(wait4, -1, 0, 0, 0);
#ifdef __i386__
    CALL(select, LONGS(22, 0, (long)LONGS(1 << 21), 0, 0));
    CALL(_newselect, 22, LONGS(1 << 21), 0, 0, LONGS(0, 0));
    CALL_NUMBER(90, LONGS(0, 4096, PROT_READ, MAP_PRIVATE, file, 4096));
    CALL(mmap2, 0, 4096, PROT_READ, MAP_PRIVATE, file, 2);
    CALL(_llseek, file, 1, 2, out, SEEK_SET);
    CALL(stat64, "file", out);
    CALL(oldstat, "/dev/null", out);
    CALL(statfs64, "/proc", 84, out);
    CALL(ftruncate64, -1, 2, 1);
    CALL(fadvise64_64, file, 2, 1, 4, 3, 0);
    CALL(fcntl64, file, F_SETLK64, NEW(flock64, F_UNLCK, SEEK_SET, 1LL << 33, 7));
    CALL(clock_nanosleep_time64, 1, 0, ((long long[]){0, 9}), 0);
    CALL(getgroups32, 8, out);
    CALL(sigprocmask, 0, LONGS(BIT(3)), out);
    CALL(sigaction, SIGUSR1, 0, out);
    CALL(waitpid, -1, out, 1);
#else
    CALL(select, 22, 0, LONGS(1 << 21), 0, LONGS(0, 0));
#endif
}
#endif

int main(void)
{
    CALL(close_range, 3, ~0U, 0);
    pid = CALL(getpid);
    open_and_transfer();
    control_descriptors();
    use_names();
    fail_to_mount();
    wait_for_descriptors();
    use_memory();
    pass_messages();
    use_sockets();
    use_ipc();
    use_signals();
    use_time();
    ask_about_self();
    schedule();
    make_children();
#ifndef __aarch64__
    make_old_calls();
#endif
    confine_self();
    make_new_calls();
    return (int)CALL(exit_group, 0);
}
