#include "flight/lifecycle.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "flight/files.h"
#include "flight/hooks.h"
#include "flight/ids.h"
#include "flight/programs.h"
#include "flight/rule.h"
#include "flight/snapshot.h"
#include "kernel/load.h"

#define DEFAULT_RING_SIZE (32 * MIB)
#define DEFAULT_TOTAL_LIMIT (512 * MIB)
#define SMALLEST_RING_SIZE (256 * KIB)
#define STOP_PATIENCE (30 * SECOND)

static int choose_sizes(struct flight_control *control, u64 size, struct error *error)
{
    u64 memory = (u64)get_phys_pages() * getpagesize();

    control->ring_count = MINIMUM(get_nprocs(), FLIGHT_RING_LIMIT);
    u64 least = control->ring_count * SMALLEST_RING_SIZE;
    if (!size) {
        size = MINIMUM(control->ring_count * DEFAULT_RING_SIZE, MINIMUM(DEFAULT_TOTAL_LIMIT, memory / 32));
        size = MAXIMUM(size, least);
    }
    if (size < least)
        return error_set(error, "the rings of %u CPUs need a size of at least %lluk", control->ring_count, least / KIB);
    if (size > memory / 2)
        return error_set(error, "the rings may take at most half of the memory, which is %llum", memory / 2 / MIB);
    control->ring_pages = size / control->ring_count / FLIGHT_PAGE_SIZE;
    return 0;
}

static void describe(struct buffer *description, const struct flight_control *control)
{
    trace_info_describe_host(description, "lkst");
    trace_info_add(description, "cpus", "%u", control->ring_count);
    if (control->cgroup[0])
        trace_info_add(description, "cgroup", "%s", control->cgroup);
    buffer_text(description, "unavailable=");
    catalog_list(description, control->available, 0);
    buffer_char(description, '\0');
    for (u32 i = 0; i < control->rule_count; i++) {
        buffer_format(description, "name.rule.%u=", i);
        rule_print(description, &control->rules[i]);
        buffer_char(description, '\0');
    }
}

/* Makes and pins everything, with nothing attached yet. */
static int build(struct flight *flight, struct settings *settings, struct error *error)
{
    struct flight_control *control = &settings->control;
    struct buffer symbols = {0}, description = {0}, frame = {0};

    control->modules_digest = symbol_note_digest();
    symbol_note_make(&symbols);
    size_t symbol_pages = note_compress(&frame, &symbols);
    control->note_pages = NOTE_SYMBOLS_SLOT + symbol_pages + symbol_pages / 2 + 64; /* room for more modules */
    int result = programs_load(control, settings->cgroup, &symbols, &description, error) < 0 ||
                         flight_find(flight, error) < 0 || flight_map_pages(flight, error) < 0
                     ? -1
                     : 0;
    if (result == 0) {
        note_store(flight->pages, control->note_pages, control->id, NOTE_SYMBOLS, &frame);
        describe(&description, flight->control);
        note_compress(&frame, &description);
        note_store(flight->pages, control->note_pages, control->id, NOTE_DESCRIPTION, &frame);
        for (size_t i = 0; i < (size_t)control->ring_count * FLIGHT_LANES; i++)
            flight->rings[i / FLIGHT_LANES].lanes[i % FLIGHT_LANES].slot = FLIGHT_NO_SLOT;
    }
    buffer_free(&symbols);
    buffer_free(&description);
    buffer_free(&frame);
    return result;
}

static int start_new(struct flight *flight, struct settings *settings, struct error *error)
{
    struct flight_control *control = &settings->control;

    if (load_prepare(error) < 0 || rule_add_defaults(control, error) < 0 ||
        choose_sizes(control, settings->size, error) < 0 || files_make_folder(control->folder, error) < 0)
        return -1;
    if (getrandom(&control->id, sizeof(control->id), 0) != sizeof(control->id))
        return error_system(error, "cannot make a random id");
    control->version = FLIGHT_CONTROL_VERSION;
    control->wall_offset = clock_wall_offset();
    pins_withdraw(); /* a mount point that was left empty */
    pins_discard();
    bool built = pins_make(error) == 0 && build(flight, settings, error) == 0 &&
                 ids_add(control->folder, control->id, error) == 0 &&
                 hooks_switch(flight, &settings->maskset, error) == 0;
    if (built)
        flight->control->start_time = clock_boot();
    int result = built ? pins_publish(error) : -1;
    pins_discard();
    return result;
}

static void unmap(struct flight *flight)
{
    int locks = flight->locks;

    flight->locks = -1; /* closing it would drop this process's locks */
    flight_close(flight);
    flight->locks = locks;
}

/* Returns whether no other process holds the lock any more. */
static bool outwait(const struct flight *flight, enum flight_lock lock, u64 patience)
{
    for (u64 deadline = clock_boot() + patience; flight_lock_holder(flight, lock); usleep(5000))
        if (clock_boot() > deadline)
            return false;
    return true;
}

static void end_daemon(const struct flight *flight)
{
    pid_t daemon = flight_lock_holder(flight, LOCK_DAEMON);

    if (daemon <= 0)
        return;
    kill(daemon, SIGTERM);
    kill(daemon, SIGCONT);
    if (!outwait(flight, LOCK_DAEMON, STOP_PATIENCE) && flight_lock_holder(flight, LOCK_DAEMON) == daemon) {
        kill(daemon, SIGKILL);
        outwait(flight, LOCK_DAEMON, STOP_PATIENCE);
    }
}

enum start_outcome lifecycle_start(struct flight *flight, struct settings *settings, struct error *error)
{
    enum start_outcome outcome = START_ADOPTED;

    if (flight_open_locks(flight, true, error) < 0)
        return START_FAILED;
    flight_lock(flight, LOCK_LIFE, F_WRLCK);
    bool absent = flight_find(flight, error) < 0;
    if (absent && error->number == ENOENT)
        end_daemon(flight); /* one that has yet to notice a killed stop */
    flight_lock(flight, LOCK_CHANGE, F_WRLCK);
    pid_t daemon = flight_lock_holder(flight, LOCK_DAEMON);
    if (daemon)
        return error_set(error, "already running, with the daemon %d; see lkst status", daemon);
    if (absent && error->number != ENOENT)
        return START_FAILED;
    if (!flight->control || !flight->control->start_time || flight->control->stopped) {
        unmap(flight);
        outcome = start_new(flight, settings, error) < 0 ? START_FAILED : START_NEW;
        unmap(flight); /* the daemon has no use for the pages */
    }
    if (outcome == START_NEW && flight_find(flight, error) < 0)
        outcome = START_FAILED;
    if (outcome != START_FAILED)
        flight_lock(flight, LOCK_DAEMON, F_WRLCK);
    flight_lock(flight, LOCK_CHANGE, F_UNLCK);
    flight_lock(flight, LOCK_LIFE, F_UNLCK);
    return outcome;
}

/* Once the pins are withdrawn, the end of this process would lose a snapshot that is due, and skip the wiping. */
static void block_ending_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

int lifecycle_stop(struct flight *flight, struct error *error)
{
    int result = 0;

    flight_lock(flight, LOCK_LIFE, F_WRLCK);
    flight_lock(flight, LOCK_CHANGE, F_WRLCK);
    if (!flight->control && flight_find(flight, error) < 0) {
        if (error->number == EXDEV)
            return -1;
        result = error->number == ENOENT ? -1 : 0;
    }
    block_ending_signals();
    pins_withdraw();
    if (flight->control)
        flight->control->stopped = 1;
    pins_remove("link-");
    flight_lock(flight, LOCK_CHANGE, F_UNLCK);
    end_daemon(flight);
    if (result == 0)
        outwait(flight, LOCK_USE, STOP_PATIENCE);
    if (flight->rings && snapshot_is_due(flight))
        result = snapshot_take_due(flight, error);
    flight_lock(flight, LOCK_CHANGE, F_WRLCK);
    /* Freed memory keeps its contents, and a later crash dump must not offer them. */
    if (flight->rings && flight_map_pages(flight, &(struct error){0}) == 0)
        for (size_t slot = 0; slot < flight_page_count(flight->control); slot++)
            flight->pages[slot].header = (struct flight_page_header){0};
    pins_discard();
    flight_lock(flight, LOCK_CHANGE, F_UNLCK);
    return result;
}
