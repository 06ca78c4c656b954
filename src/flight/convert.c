#include "flight/convert.h"

#include <stdlib.h>

#include "base/clock.h"

#define LINGER (5 * SECOND) /* after a thread's last mention, for the few events that follow its exit */
#define SWEEP_FROM 1024     /* threads */

struct thread {
    struct record_task task;
    u32 file; /* the one that holds `task`, or 0 */
    u32 breaks;
    u32 sequence;
    u64 mentioned_at;
    u64 call; /* the CALL field of the one that it is in, or 0 */
    bool exited;
    bool newborn; /* it has yet to return from the fork that made it */
};

void converter_set_notes(struct converter *converter, struct notes *notes)
{
    namer_close(&converter->namer);
    notes_free(&converter->notes);
    converter->notes = *notes;
    *notes = (struct notes){0};
    namer_open(&converter->namer, &converter->notes);
}

void converter_close(struct converter *converter)
{
    namer_close(&converter->namer);
    notes_free(&converter->notes);
    map_free(&converter->threads);
    map_free(&converter->cgroups);
    buffer_free(&converter->record);
}

static void add_keys(struct buffer *info, struct buffer *note)
{
    for (const char *key = buffer_string(note), *end = key + note->length; key < end; key += strlen(key) + 1)
        if (strncmp(key, "name.", 5) != 0 && info->length + strlen(key) < 32 * KIB)
            buffer_add(info, key, strlen(key) + 1);
}

static void forget_exited(struct converter *converter)
{
    if (converter->threads.count < SWEEP_FROM || converter->time - converter->swept_at < LINGER)
        return;
    converter->swept_at = converter->time;
    for (struct thread *thread = map_next(&converter->threads, NULL), *next; thread; thread = next) {
        next = map_next(&converter->threads, thread);
        if (thread->exited && converter->time - thread->mentioned_at >= LINGER) {
            trace_writer_forget(converter->writer, thread->task.record.tid);
            map_remove(&converter->threads, thread);
        }
    }
    memset(converter->recent, 0, sizeof(converter->recent));
}

void converter_begin(struct converter *converter, struct trace_writer *writer, const struct buffer *info, u64 time)
{
    struct record header = {.kind = RECORD_INFO, .flags = RECORD_UNSEQUENCED, .cpu = RECORD_NO_CPU, .time = time};
    struct buffer keys = {0};

    map_free(&converter->cgroups);
    converter->writer = writer;
    converter->files++;
    if (!converter->notes.texts[NOTE_DESCRIPTION].length)
        trace_info_add(&keys, "recorder", "lkst");
    buffer_add(&keys, info->data, info->length);
    add_keys(&keys, &converter->notes.texts[NOTE_DESCRIPTION]);
    add_keys(&keys, &converter->notes.texts[NOTE_MASKSET]);
    catalog_describe(&keys);
    trace_writer_add_text(writer, &header, 0, keys.data, keys.length);
    buffer_free(&keys);
}

static struct thread *find_thread(struct converter *converter, u32 tid)
{
    struct thread **recent = &converter->recent[(u8)tid];

    if (tid == 0)
        return NULL;
    if (!*recent || (*recent)->task.record.tid != tid)
        *recent = map_find_number(&converter->threads, tid);
    return *recent;
}

static void learn_name(struct converter *converter, const struct flight_name *name)
{
    struct thread *thread = map_obtain_number(&converter->threads, name->record.tid, sizeof(*thread));
    struct record_task task = {
        {sizeof(task), RECORD_TASK, RECORD_UNSEQUENCED, RECORD_NO_CPU, 0, name->pid, name->record.tid},
        name->start_time,
        name->cgroup,
        name->parent,
        name->inner_pid,
        name->inner_tid,
        name->uid,
    };

    memcpy(task.comm, name->comm, strnlen(name->comm, COMM_SIZE - 1));
    /* A thread that has been reaped has no ids left in its own namespace. */
    if (task.record.pid == thread->task.record.pid && (!task.inner_tid || !task.inner_pid)) {
        task.inner_pid = thread->task.inner_pid;
        task.inner_tid = thread->task.inner_tid;
    }
    if (memcmp(&task, &thread->task, sizeof(task)) == 0)
        return;
    if (task.start_time != thread->task.start_time)
        thread->exited = false;
    thread->task = task;
    thread->file = 0;
}

static void name_cgroup(struct converter *converter, const struct record_task *task)
{
    struct record header = {.kind = RECORD_FACT, .flags = RECORD_UNSEQUENCED | RECORD_REPEATED, .cpu = RECORD_NO_CPU};

    if (!converter->cgroup_path || map_find_number(&converter->cgroups, task->cgroup))
        return;
    map_obtain_number(&converter->cgroups, task->cgroup, 0);
    char *path = converter->cgroup_path(task->cgroup, task->record.pid);
    header.time = task->record.time;
    header.code = FACT_CGROUP;
    if (path)
        trace_writer_add_text(converter->writer, &header, task->cgroup, path, strlen(path));
    free(path);
}

/* Finds a thread, and makes sure that the file says who it is. */
static struct thread *mention(struct converter *converter, u32 tid)
{
    struct thread *thread = find_thread(converter, tid);

    if (!thread)
        return NULL;
    thread->mentioned_at = converter->time;
    if (UNLIKELY(thread->file != converter->files)) {
        struct record_task task = thread->task;

        task.record.time = converter->time;
        thread->file = converter->files;
        name_cgroup(converter, &task);
        trace_writer_add(converter->writer, &task.record);
    }
    return thread;
}

static void add_lost(struct converter *converter, enum lost_cause cause, u64 count, u16 cpu)
{
    struct record_lost lost = {
        {sizeof(lost), RECORD_LOST, RECORD_UNSEQUENCED, cpu, .time = converter->time, .code = cause}, count};

    converter->breaks++;
    converter->lost += count;
    trace_writer_add(converter->writer, &lost.record);
}

void converter_add_gap(struct converter *converter, u64 count, u16 cpu, u64 time)
{
    converter->time = MAXIMUM(converter->time, time);
    add_lost(converter, LOST_RING_FULL, count, cpu);
}

/* Sequence numbers are made here. After a break each thread's jumps, so that no call is paired across it. */
static struct record sequenced(struct converter *converter, struct thread *thread, struct record header, u8 kind,
                               size_t size)
{
    header.kind = kind;
    header.size = size;
    header.code = 0;
    if (!thread)
        return header;
    if (thread->breaks != converter->breaks) {
        thread->breaks = converter->breaks;
        thread->sequence += thread->sequence > 0;
        thread->call = 0;
    }
    header.flags &= ~RECORD_UNSEQUENCED;
    header.sequence = ++thread->sequence;
    return header;
}

static void write_call(struct converter *converter, struct record header, u64 which, const u64 *words)
{
    struct record_call call = {header};

    call.record.abi = which >> EVENT_CALL_ABI_SHIFT;
    call.record.code = (u32)which;
    memcpy(call.args, words, header.size - sizeof(header));
    trace_writer_add(converter->writer, &call.record);
}

static void add_call(struct converter *converter, struct thread *thread, struct record header, const u64 *numbers)
{
    write_call(converter, sequenced(converter, thread, header, RECORD_CALL, sizeof(struct record_call)), numbers[0],
               numbers + 1);
    if (thread) {
        thread->call = numbers[0];
        thread->newborn = false;
    }
}

/* After rt_sigreturn the kernel has forgotten the call's number, and after an exec it may give another ABI's. */
static void add_return(struct converter *converter, struct thread *thread, struct record header, const u64 *numbers)
{
    u64 which = numbers[0];

    if (thread && thread->newborn) {
        thread->newborn = false;
        if (numbers[1] == 0)
            return;
    }
    header = sequenced(converter, thread, header, RECORD_RETURN, sizeof(struct record_return));
    if (thread && thread->call &&
        ((u32)which == ~0U || which >> EVENT_CALL_ABI_SHIFT != thread->call >> EVENT_CALL_ABI_SHIFT))
        which = thread->call;
    if (thread)
        thread->call = 0;
    write_call(converter, header, which, numbers + 1);
}

static void add_fork(struct converter *converter, struct thread *thread, struct record header, const u64 *numbers)
{
    struct thread *child = find_thread(converter, (u32)numbers[0]);
    struct record_fork fork = {sequenced(converter, thread, header, RECORD_FORK, sizeof(fork)),
                               .child_tid = numbers[0]};

    fork.record.code = (u32)numbers[1] | FORK_FOLLOWED;
    if (child) {
        *child = (struct thread){.task = child->task, .newborn = true};
        fork.child_pid = child->task.record.pid;
        fork.child_start_time = child->task.start_time;
    }
    trace_writer_add(converter->writer, &fork.record);
    mention(converter, fork.child_tid);
}

static void add_exec(struct converter *converter, struct thread *thread, struct record header, u32 former_tid,
                     const char *path, size_t size)
{
    struct thread *former = find_thread(converter, former_tid);

    if (thread && former && former != thread) {
        *thread = (struct thread){thread->task, thread->file, former->breaks, former->sequence, .call = former->call};
        former->exited = true;
    }
    header = sequenced(converter, thread, header, RECORD_EXEC, 0);
    trace_writer_add_text(converter->writer, &header, former_tid, path, strnlen(path, size));
}

/* Readers forget a thread at its exit, so its last few events name it again. */
static void add_exit(struct converter *converter, struct thread *thread, struct record header, const u64 *numbers)
{
    struct record_exit exit = {sequenced(converter, thread, header, RECORD_EXIT, sizeof(exit)), numbers[0]};

    exit.record.code = numbers[1] ? EXIT_PROCESS : 0;
    trace_writer_add(converter->writer, &exit.record);
    if (thread)
        *thread = (struct thread){.task = thread->task, .mentioned_at = converter->time, .exited = true};
    forget_exited(converter);
}

static void add_event(struct converter *converter, struct record header, const u64 *numbers, size_t count,
                      const void *tail, size_t tail_size)
{
    const struct catalog_field *fields = catalog[header.code].fields;
    struct buffer *out = &converter->record;
    size_t start = sizeof(struct record_event) + count * sizeof(u64), end = start;

    out->length = 0;
    struct record_event *event = (struct record_event *)buffer_reserve(out, start);
    *event = (struct record_event){.record = header, .start = start};
    memcpy(event->numbers, numbers, count * sizeof(u64));
    out->length = start;
    for (size_t i = 0; i < count; i++) {
        size_t before = out->length;

        if (fields[i].form == FORM_TASK) {
            const struct thread *thread = mention(converter, (u32)numbers[i]);

            buffer_text(out, thread                                            ? thread->task.comm
                             : numbers[i] || header.code != EVENT_sched_switch ? ""
                                                                               : "idle");
        } else if (fields[i].form >= FORM_NAME) {
            namer_print(&converter->namer, out, fields[i].type, numbers, i, tail, tail_size);
        }
        buffer_char(out, '\0');
        if (out->length > before + 1)
            end = out->length;
    }
    event = (struct record_event *)out->data;
    event->record.size = end;
    trace_writer_add(converter->writer, &event->record);
}

/* Widens each field to 64 bits, and returns how many there are. */
static size_t read_fields(const struct catalog_event *event, const u8 *bytes, u64 *numbers)
{
    size_t count = 0, offset = 0;

    for (const struct catalog_field *field = event->fields; field->name; offset += field++->size) {
        offset = field->size ? ALIGN_UP(offset, field->size) : offset;
        const void *at = bytes + offset;

        if (field->size == 4)
            numbers[count++] = field->is_signed ? (u64) * (const s32 *)at : *(const u32 *)at;
        else
            numbers[count++] = field->size == 8 ? *(const u64 *)at : field->size == 2 ? *(const u16 *)at : 0;
    }
    return count;
}

static void convert(struct converter *converter, const struct flight_record *record, size_t size, bool late)
{
    const struct catalog_event *event = &catalog[record->event];
    const char *tail = (const char *)(record + 1) + ALIGN_UP(event->size, 8);
    size_t tail_size = size - ALIGN_UP(event->size, 8);
    u64 numbers[EVENT_FIELD_LIMIT] = {0};
    size_t count = read_fields(event, (const u8 *)(record + 1), numbers);
    struct thread *thread = mention(converter, record->tid);
    struct record header = {
        .kind = RECORD_EVENT,
        .flags = RECORD_UNSEQUENCED | (late ? RECORD_LATE : 0),
        .cpu = record->cpu,
        .pid = thread ? thread->task.record.pid : 0,
        .tid = record->tid,
        .time = record->time,
        .code = record->event,
    };

    converter->events++;
    converter->breaks += record->event == EVENT_maskset || record->event == EVENT_resume;
    switch (record->event) {
    case EVENT_call:
        return add_call(converter, thread, header, numbers);
    case EVENT_return:
        return add_return(converter, thread, header, numbers);
    case EVENT_fork:
        return add_fork(converter, thread, header, numbers);
    case EVENT_exec:
        return add_exec(converter, thread, header, (u32)numbers[0], tail, tail_size);
    case EVENT_exit:
        return add_exit(converter, thread, header, numbers);
    default:
        return add_event(converter, header, numbers, count, tail, tail_size);
    }
}

void converter_add(struct converter *converter, const struct flight_record *record)
{
    size_t size = (size_t)record->words * 8 - sizeof(*record);
    bool late = record->time < converter->time;

    if (record->event == FLIGHT_NAME) {
        if (size >= sizeof(struct flight_name) - sizeof(*record))
            learn_name(converter, (const struct flight_name *)record);
        return;
    }
    converter->time = MAXIMUM(converter->time, record->time);
    if (record->event == FLIGHT_LOST && size >= sizeof(u64))
        add_lost(converter, LOST_SKIPPED, *(const u64 *)(record + 1), RECORD_NO_CPU);
    else if (record->event < EVENT_LIMIT && catalog[record->event].name && size >= catalog[record->event].size)
        convert(converter, record, size, late);
    else
        add_lost(converter, LOST_SKIPPED, 1, record->cpu);
}
