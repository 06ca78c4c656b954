#include "flight/snapshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "flight/files.h"
#include "flight/rule.h"
#include "kernel/cgroup.h"

#define SNAPSHOT_PREFIX "snapshot"
#define COPY_ATTEMPTS 4

int snapshot_write(struct converter *converter, struct merge *merge, const struct page_list *list, u64 until,
                   s64 wall_offset, struct buffer *info, int fd, struct snapshot_summary *summary, struct error *error)
{
    struct trace_writer *writer = trace_writer_new(fd);
    u64 first = merge_first_time(merge, list, 0);

    trace_writer_set_wall_offset(writer, wall_offset);
    trace_info_add(info, "covered-from", "%llu", MAXIMUM(page_list_covered_from(list), first));
    converter_begin(converter, writer, info, first);
    merge_run(merge, list, until, converter);
    *summary = (struct snapshot_summary){converter->events, converter->lost, first, MAXIMUM(first, converter->time)};
    return trace_writer_finish(writer, error);
}

static bool fetch_copy(void *copies, const struct page_reference *reference, struct flight_page *page)
{
    const struct flight_page *copy = (const struct flight_page *)copies + reference->place;

    memcpy(page, copy, copy->header.used);
    return true;
}

/*
 * Busy rings are overwritten faster than they can be converted, so they are copied first. A page that is overwritten
 * even before that leaves the list, as does one whose events all come before `since`.
 */
static void copy_pages(struct flight *flight, struct page_list *list, u64 since, struct flight_page *copies)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        struct page_reference *reference = &list->references[i], *next = reference + 1;
        bool old = i + 1 < list->count && next->header.ring == reference->header.ring &&
                   next->header.lane == reference->header.lane && next->header.time_before < since;

        if (!old && flight_fetch_page(flight, reference, &copies[kept])) {
            list->references[kept] = (struct page_reference){reference->header, kept};
            kept++;
        }
    }
    list->count = kept;
}

static u64 pages_opened(const struct flight *flight)
{
    u64 total = 0;

    for (size_t ring = 0; ring < flight->control->ring_count; ring++)
        total += __atomic_load_n(&flight->rings[ring].serial, __ATOMIC_ACQUIRE);
    return total;
}

/* Returns the time up to which the copy is whole. If this process was kept waiting and overtaken, it tries again. */
static u64 copy_rings(struct flight *flight, u64 span, struct merge *merge, struct page_list *list)
{
    for (int attempt = 1;; attempt++) {
        u64 opened = pages_opened(flight), now = clock_boot();

        merge->since = span && span < now ? now - span : 0;
        flight_list_pages(flight, list);
        copy_pages(flight, list, merge->since, merge->context);
        if (attempt == COPY_ATTEMPTS || pages_opened(flight) - opened <= flight->control->ring_pages / 2)
            return now;
        free(list->references);
    }
}

static int save(struct flight *flight, int fd, u64 span, struct buffer *info, struct snapshot_summary *summary,
                struct error *error)
{
    size_t size = flight_page_count(flight->control) * FLIGHT_PAGE_SIZE;
    void *copies = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct converter converter = {.cgroup_path = cgroup_path_of_id};
    struct page_list list;
    struct notes notes;

    if (copies == MAP_FAILED)
        return error_system(error, "cannot copy the rings");
    madvise(copies, size, MADV_HUGEPAGE);
    flight_refresh(flight);
    struct merge merge = {.fetch = fetch_copy, .context = copies};
    u64 now = copy_rings(flight, span, &merge, &list);
    flight_read_notes(flight, &notes);
    converter_set_notes(&converter, &notes);
    int result = snapshot_write(&converter, &merge, &list, now, clock_wall_offset(), info, fd, summary, error);
    converter_close(&converter);
    merge_free(&merge);
    free(list.references);
    munmap(copies, size);
    return result;
}

static void release(struct flight_control *control, u64 holds)
{
    u64 released = control->released;

    while (released < holds &&
           !__atomic_compare_exchange_n(&control->released, &released, holds, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
}

bool snapshot_is_due(const struct flight *flight)
{
    return __atomic_load_n(&flight->control->holds, __ATOMIC_ACQUIRE) != flight->control->released;
}

/* Leaves in *holds what to release once the file is safe. */
static int write_file(struct flight *flight, const char *path, u64 span, u64 *holds, struct snapshot_summary *summary,
                      struct error *error)
{
    struct flight_control *control = flight->control;
    struct buffer info = {0};
    struct new_file output;

    if (flight_map_pages(flight, error) < 0 || new_file_open(&output, path, error) < 0)
        return -1;
    *holds = __atomic_load_n(&control->holds, __ATOMIC_ACQUIRE);
    bool due = *holds != control->released;
    if (due) {
        buffer_text(&info, "trigger=");
        rule_print(&info, &control->rules[control->holder]);
        buffer_char(&info, '\0');
    }
    int result = save(flight, output.fd, span, &info, summary, error);
    if (result < 0)
        error_set(error, "%s: %s", path, error->text);
    buffer_free(&info);
    return new_file_close(&output, result, due, error);
}

int snapshot_take(struct flight *flight, const char *path, u64 span, struct snapshot_summary *summary,
                  struct error *error)
{
    u64 holds;

    if (write_file(flight, path, span, &holds, summary, error) < 0)
        return -1;
    /* A daemon still owes its folder the snapshot, unless it has tried and failed. */
    if (!span && (!flight_lock_holder(flight, LOCK_DAEMON) || flight->control->last_error[0]))
        release(flight->control, holds);
    return 0;
}

int snapshot_take_due(struct flight *flight, struct error *error)
{
    struct flight_control *control = flight->control;
    char *path = files_name(control->folder, SNAPSHOT_PREFIX, rule_condition_name(&control->rules[control->holder]));
    struct snapshot_summary summary;
    u64 holds;
    int result =
        files_make_folder(control->folder, error) < 0 ? -1 : write_file(flight, path, 0, &holds, &summary, error);

    snprintf(control->last_error, sizeof(control->last_error), "%s", result < 0 ? error->text : "");
    if (result == 0) {
        files_prune(control->folder, SNAPSHOT_PREFIX, ~0ULL, control->keep_size);
        snprintf(control->last_snapshot, sizeof(control->last_snapshot), "%s", path);
        release(control, holds);
    }
    free(path);
    return result;
}
