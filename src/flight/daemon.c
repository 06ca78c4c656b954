#include "flight/daemon.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "flight/hooks.h"
#include "flight/lifecycle.h"
#include "flight/rule.h"
#include "flight/snapshot.h"

#define REFRESH_INTERVAL (10 * SECOND)
#define RETRY_INTERVAL (30 * SECOND)
#define SHORTEST_SCAN_INTERVAL (25 * MILLISECOND)

/* A snapshot waits this long, so that it shows what came of the trigger too. */
#define AFTERMATH (100 * MILLISECOND)

struct daemon {
    struct flight *flight;
    void (*say)(const char *text);
    u64 scan_interval; /* 0 if no rule is on a latency */
    u64 next_scan, next_refresh, next_snapshot;
    pid_t saver, refresher, actors[FLIGHT_RULE_LIMIT]; /* the children, each 0 when there is none */
};

static void set_oom_score(const char *score)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0)
        io_write_all(fd, score, strlen(score));
    io_close(&fd);
}

/* The program gets a fresh process's signals and none of the daemon's protection. */
static int run_program(const struct rule *rule, struct error *error)
{
    const struct firing *firing = &rule->firing;
    char *arguments[] = {
        (char *)rule->program,
        memory_format("condition=%s", rule->condition_text),
        memory_format("pid=%u", firing->pid),
        memory_format("tid=%u", firing->tid),
        memory_format("comm=%.15s", firing->comm),
        memory_format("latency=%llu", firing->latency),
        memory_format("stuck=%u", firing->stuck),
        NULL,
    };
    sigset_t none;

    set_oom_score("0");
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(rule->program, arguments);
    error_system(error, "cannot run %s", rule->program);
    for (char **argument = arguments + 1; *argument; argument++)
        free(*argument);
    return -1;
}

static int act(struct daemon *daemon, const struct rule *rule, struct error *error)
{
    return rule->action == ACTION_EXEC ? run_program(rule, error)
                                       : hooks_set_maskset(daemon->flight, &rule->maskset, error);
}

static int save(struct daemon *daemon, const struct rule *rule __attribute__((unused)), struct error *error)
{
    flight_lock(daemon->flight, LOCK_USE, F_RDLCK);
    if (flight_is_stopped(daemon->flight))
        return 0; /* whoever stops it saves what is due */
    if (snapshot_take_due(daemon->flight, error) < 0)
        return -1;
    error_set(error, "saved %s", daemon->flight->control->last_snapshot);
    daemon->say(error->text);
    return 0;
}

static int refresh_symbols(struct daemon *daemon, const struct rule *rule __attribute__((unused)),
                           struct error *error __attribute__((unused)))
{
    flight_lock(daemon->flight, LOCK_USE, F_RDLCK);
    if (!flight_is_stopped(daemon->flight))
        flight_refresh_symbols(daemon->flight);
    return 0;
}

/* Returns the child, or 0 if there is none. */
static pid_t spawn(struct daemon *daemon, int (*work)(struct daemon *, const struct rule *, struct error *),
                   const struct rule *rule)
{
    struct error error;
    pid_t child = fork();

    if (child > 0)
        return child;
    int result = child < 0 ? error_system(&error, "cannot fork") : work(daemon, rule, &error);
    if (result < 0)
        daemon->say(error.text);
    if (child == 0)
        _exit(result < 0);
    return 0;
}

static void reap(struct daemon *daemon, u64 now)
{
    int status;

    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child == daemon->saver) {
            daemon->saver = 0;
            daemon->next_snapshot = status ? now + RETRY_INTERVAL : 0;
        }
        if (child == daemon->refresher)
            daemon->refresher = 0;
        for (size_t i = 0; i < FLIGHT_RULE_LIMIT; i++)
            if (child == daemon->actors[i])
                daemon->actors[i] = 0;
    }
}

/* A rule has one child at a time. If it fires meanwhile, it is served again when that ends. */
static void serve_rules(struct daemon *daemon)
{
    struct flight_control *control = daemon->flight->control;

    for (u32 i = 0; i < control->rule_count; i++) {
        struct rule *rule = &control->rules[i];
        u64 fired = __atomic_load_n(&rule->fired, __ATOMIC_ACQUIRE);
        struct buffer text = {0};

        if (fired == rule->handled || daemon->actors[i])
            continue;
        rule->handled = fired;
        rule_print(&text, rule);
        buffer_text(&text, " fired");
        if (rule->firing.tid)
            buffer_format(&text, " for %u (%.15s)", rule->firing.tid, rule->firing.comm);
        daemon->say(buffer_string(&text));
        buffer_free(&text);
        if (rule->action == ACTION_MASK || rule->action == ACTION_EXEC)
            daemon->actors[i] = spawn(daemon, act, rule);
    }
}

/* Does what is due, and returns when the next thing will be. */
static u64 serve(struct daemon *daemon, u64 now)
{
    struct flight *flight = daemon->flight;

    reap(daemon, now);
    if (daemon->scan_interval && now >= daemon->next_scan) {
        flight_command(flight, COMMAND_SCAN, 0, 0, &(struct error){0});
        daemon->next_scan = now + daemon->scan_interval;
    }
    if (now >= daemon->next_refresh) {
        flight_refresh(flight);
        if (!daemon->refresher && symbol_note_digest() != flight->control->modules_digest)
            daemon->refresher = spawn(daemon, refresh_symbols, NULL);
        daemon->next_refresh = now + REFRESH_INTERVAL;
    }
    serve_rules(daemon);
    if (daemon->saver || !snapshot_is_due(flight)) {
        daemon->next_snapshot = 0;
    } else if (!daemon->next_snapshot) {
        daemon->next_snapshot = now + AFTERMATH;
    } else if (now >= daemon->next_snapshot) {
        daemon->saver = spawn(daemon, save, NULL);
        daemon->next_snapshot = daemon->saver ? 0 : now + SECOND;
    }
    u64 next = daemon->scan_interval ? MINIMUM(daemon->next_scan, daemon->next_refresh) : daemon->next_refresh;
    return daemon->next_snapshot ? MINIMUM(next, daemon->next_snapshot) : next;
}

static u64 choose_scan_interval(const struct flight_control *control)
{
    u64 interval = 0;

    for (const struct rule *rule = control->rules; rule < control->rules + control->rule_count; rule++)
        if (rule_is_on_latency(rule))
            interval = MAXIMUM(SHORTEST_SCAN_INTERVAL, MINIMUM(rule->value / 2, interval ? interval : SECOND));
    return interval;
}

static int ignore_ring(void *context __attribute__((unused)), void *data __attribute__((unused)),
                       size_t size __attribute__((unused)))
{
    return 0;
}

/* Returns when a signal asks it to end. */
static void loop(struct daemon *daemon, struct ring_buffer *doorbell, int signals)
{
    struct pollfd sources[] = {{ring_buffer__epoll_fd(doorbell), POLLIN}, {signals, POLLIN}};
    struct signalfd_siginfo signal;

    while (!flight_is_stopped(daemon->flight)) {
        u64 now = clock_boot();

        ring_buffer__consume(doorbell);
        poll(sources, COUNT_OF(sources), (int)((serve(daemon, now) - now) / MILLISECOND) + 1);
        while (read(signals, &signal, sizeof(signal)) > 0)
            if (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT)
                return;
    }
}

int daemon_run(struct flight *flight, void (*say)(const char *text), struct error *error)
{
    struct daemon daemon = {flight, say, choose_scan_interval(flight->control)};
    int bell = bpf_obj_get(pin_path("doorbell")), result = 0;
    struct ring_buffer *doorbell = bell < 0 ? NULL : ring_buffer__new(bell, ignore_ring, NULL, NULL);
    sigset_t set;

    daemon_signals(&set);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int signals = doorbell ? signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK) : -1;
    if (signals < 0) {
        result = error_system(error, "cannot listen for triggers");
    } else {
        /* It must work when memory is short. Where it may not have these two, it works without. */
        malloc_trim(0);
        mlockall(MCL_CURRENT);
        set_oom_score("-1000");
        loop(&daemon, doorbell, signals);
    }
    ring_buffer__free(doorbell);
    io_close(&bell);
    io_close(&signals);
    return result == 0 && !flight_is_stopped(flight) ? lifecycle_stop(flight, error) : result;
}

void daemon_signals(sigset_t *set)
{
    sigemptyset(set);
    sigaddset(set, SIGTERM);
    sigaddset(set, SIGINT);
    sigaddset(set, SIGHUP);
    sigaddset(set, SIGCHLD);
}
