/* Calls that strace shows in a way of its own. */
#include "decode/making.h"

typedef void refiner(const struct value_maker *maker, struct value *arguments);

static struct value *argument_at(const struct value *arguments, size_t position)
{
    struct value *argument = arguments->first;

    while (argument && position-- > 0)
        argument = argument->next;
    return argument;
}

/* What a structure argument held after the call; NULL if the trace does not have it. */
static struct value *after_call(const struct value_maker *maker, size_t position)
{
    const struct blob *blob = call_blob(maker->call, position, true);
    const struct abi_type *type;

    return blob && blob_is_whole(blob) ? value_of_blob(maker, blob, &type) : NULL;
}

/* Puts the pointer back in place of what it points to, with a count of what is there. */
static void summarise(const struct value_maker *maker, struct value *arguments, size_t position, const char *summary)
{
    struct value *pointer = make_number(maker, &type_pointer, call_argument(maker->call, position));

    value_replace(arguments, maker->call->row->arguments[position].name, value_wrap(pointer, NULL, summary));
}

static void refine_exec(const struct value_maker *maker, struct value *arguments)
{
    size_t position = maker->call->row->id == CALL_execve ? 2 : 3;
    const struct blob *count = call_blob_of_type(maker->call, BLOB_POINTERS, 0);
    const struct value *strings = argument_at(arguments, position);
    u64 total = count ? count->full : 0;

    if (strings->kind == VALUE_ARRAY ? maker->style != STYLE_BRIEF : !count || !strings->number)
        return;
    for (const struct value *string = strings->first; string && !count; string = string->next)
        total++;
    bool cut = count ? count->state & (BLOB_CUT | BLOB_FAULT) : strings->flags & VALUE_CUT;
    summarise(maker, arguments, position,
              arena_format(maker->arena, " /* %llu%s var%s */", total, cut ? "+" : "", total == 1 ? "" : "s"));
}

static void refine_entries(const struct value_maker *maker, struct value *arguments)
{
    const struct value *entries = argument_at(arguments, 1);

    if (entries->kind == VALUE_ARRAY && maker->style == STYLE_BRIEF)
        summarise(maker, arguments, 1,
                  arena_format(maker->arena, " /* %llu%s entries */", entries->number,
                               entries->flags & VALUE_CUT ? "+" : ""));
}

static void refine_clone(const struct value_maker *maker __attribute__((unused)), struct value *arguments)
{
    struct value *flags = arguments->first, *stack = flags->next, *tls = value_find(arguments, "tls");
    struct value *child = value_find(arguments, "child_tidptr");

    flags->next = stack->next;
    stack->next = flags;
    arguments->first = stack;
    if (arguments->last == stack)
        arguments->last = flags;
    if (child && tls) {
        value_remove(arguments, child->name);
        value_add(arguments, child->name, child);
    }
    for (struct value *argument = arguments->first; argument; argument = argument->next)
        argument->flags |= VALUE_LABELLED;
}

/* What the kernel stores at parent_tid is the result. */
static void refine_clone3(const struct value_maker *maker, struct value *arguments)
{
    const struct call *call = maker->call;
    struct value *given = arguments->first;

    if (value_number(given, "parent_tid") && call->returned && call->result > 0)
        given->after = arena_format(maker->arena, " => {parent_tid=[%lld]}", call->result);
}

static void refine_poll(const struct value_maker *maker __attribute__((unused)), struct value *arguments)
{
    for (struct value *entry = arguments->first->first; entry; entry = entry->next) {
        value_remove(entry, "revents");
        if ((s64)value_number(entry, "fd") < 0)
            value_remove(entry, "events");
    }
}

static void refine_pselect(const struct value_maker *maker, struct value *arguments)
{
    struct value *mask = arguments->last;

    if (mask->kind == VALUE_ARRAY)
        value_wrap(mask, arena_format(maker->arena, "{sigmask=%s", mask->before ? mask->before : ""),
                   ", sigsetsize=8}");
}

static void refine_fcntl(const struct value_maker *maker, struct value *arguments)
{
    if (maker->call->row->arguments[2].when == AT_ENTRY)
        value_remove(arguments->last, "l_pid");
}

/* The kernel fills in these only if it found a child. */
static void refine_wait(const struct value_maker *maker, struct value *arguments)
{
    for (size_t i = 1; maker->call->result == 0 && i < maker->call->row->argument_count; i += 2)
        summarise(maker, arguments, i, NULL);
}

static void refine_epoll_ctl(const struct value_maker *maker, struct value *arguments)
{
    const u64 delete = 2;

    if (call_argument(maker->call, 1) == delete)
        summarise(maker, arguments, 3, NULL);
}

static void refine_times(const struct value_maker *maker, struct value *arguments)
{
    const u64 now = (1 << 30) - 1, omit = (1 << 30) - 2;
    struct value *times = value_find(arguments, "times");

    for (struct value *time = times->first; time; time = time->next) {
        u64 nanoseconds = value_number(time, "tv_nsec");

        if (nanoseconds == now || nanoseconds == omit) {
            struct value *word = make_word(maker, nanoseconds == now ? "UTIME_NOW" : "UTIME_OMIT");

            word->next = time->next;
            *time = *word;
        } else {
            bool coarse = value_find(time, "tv_usec");

            value_add_date(maker, time, (s64)value_number(time, "tv_sec"),
                           coarse ? value_number(time, "tv_usec") : nanoseconds, coarse ? 6 : 9);
        }
    }
}

/* strace names every request that has the number. */
static void refine_ioctl_name(const struct value_maker *maker, struct value *request)
{
    static const char *const aliases[][2] = {
        {"TCSETS", "SNDCTL_TMR_START or "},
        {"TCSETSW", "SNDCTL_TMR_STOP or "},
        {"TCSETSF", "SNDCTL_TMR_CONTINUE or "},
        {"FICLONE", "BTRFS_IOC_CLONE or "},
        {"FICLONERANGE", "BTRFS_IOC_CLONE_RANGE or "},
        {"FIDEDUPERANGE", "BTRFS_IOC_FILE_EXTENT_SAME or "},
    };
    const char *name = abi_constant_name(&type_ioctl_request, maker->abi, request->number);

    for (size_t i = 0; name && i < COUNT_OF(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0)
            request->before = aliases[i][1];
}

static void refine_ioctl(const struct value_maker *maker, struct value *arguments)
{
    const struct abi_argument *row = &maker->call->row->arguments[2];
    struct value *given = arguments->last;

    refine_ioctl_name(maker, arguments->first->next);
    if (given->kind != VALUE_STRUCTURE || row->when != (AT_ENTRY | AT_SUCCESS))
        return;
    struct value *after = after_call(maker, 2);
    if (after)
        value_replace(arguments, given->name, after);
    else if (row->type == &type_ifreq && given->first->next)
        value_remove(given, given->last->name);
}

/* What the call leaves in the structure includes what it was given. */
static void refine_ring_setup(const struct value_maker *maker, struct value *arguments)
{
    struct value *after = after_call(maker, 1);

    if (after)
        value_replace(arguments, "params", after);
    arguments->last->flags |= VALUE_LATE;
}

static void refine_mount(const struct value_maker *maker, struct value *arguments)
{
    const u64 remount = 0x20, ignores_both = 0x1000 | 0x2000 | 0x1e0000; /* bind, move and propagation */
    u64 flags = call_argument(maker->call, 3);

    if (flags >> 16 == 0xc0ed)
        flags &= 0xffff;
    if (flags & (remount | ignores_both))
        summarise(maker, arguments, 2, NULL);
    if (!(flags & remount) && flags & ignores_both)
        summarise(maker, arguments, 4, NULL);
}

static void refine_personality(const struct value_maker *maker __attribute__((unused)), struct value *arguments)
{
    const u32 query = 0xffffffff;

    if (arguments->first->number == query)
        arguments->first->type = &type_hex32;
}

static void refine_syslog(const struct value_maker *maker, struct value *arguments)
{
    struct value *action = arguments->first;
    const char *name = abi_constant_name(action->type, maker->abi, action->number);

    if (name) {
        action->type = &type_uint;
        action->after = arena_format(maker->arena, " /* %s */", name);
    }
}

static void refine_llseek(const struct value_maker *maker, struct value *arguments)
{
    u64 offset = call_argument(maker->call, 1) << 32 | call_argument(maker->call, 2);

    value_remove(arguments, "offset_low");
    value_replace(arguments, "offset_high", make_number(maker, &type_s64, offset));
}

static void add_restored_mask(const struct value_maker *maker, struct value *arguments)
{
    const struct blob *mask = call_blob_of_type(maker->call, BLOB_SIGSET, 0);

    if (mask && blob_is_whole(mask))
        value_add(value_add(arguments, "frame", make_value(maker, VALUE_STRUCTURE, 0)), "mask",
                  make_typed(maker, &type_sigset, span_of(mask)));
}

static refiner *const manners[CALL_ID_LIMIT] = {
    [CALL_execve] = refine_exec,         [CALL_execveat] = refine_exec,  [CALL_getdents] = refine_entries,
    [CALL_getdents64] = refine_entries,  [CALL_clone] = refine_clone,    [CALL_clone3] = refine_clone3,
    [CALL_poll] = refine_poll,           [CALL_ppoll] = refine_poll,     [CALL_pselect6] = refine_pselect,
    [CALL_fcntl] = refine_fcntl,         [CALL_wait4] = refine_wait,     [CALL_waitpid] = refine_wait,
    [CALL_epoll_ctl] = refine_epoll_ctl, [CALL_utimes] = refine_times,   [CALL_futimesat] = refine_times,
    [CALL_utimensat] = refine_times,     [CALL_ioctl] = refine_ioctl,    [CALL_io_uring_setup] = refine_ring_setup,
    [CALL_mount] = refine_mount,         [CALL__llseek] = refine_llseek, [CALL_personality] = refine_personality,
    [CALL_syslog] = refine_syslog,
};

void refine_arguments(const struct value_maker *maker, struct value *arguments)
{
    enum call_id id = maker->call->row->id;

    if (id == CALL_rt_sigreturn)
        add_restored_mask(maker, arguments);
    if (manners[id] && maker->style != STYLE_COMPLETE)
        manners[id](maker, arguments);
}

static void add_time_left(const struct value_maker *maker, struct value *outcome, size_t position)
{
    struct value *left = after_call(maker, position);

    if (left)
        value_add(outcome, NULL, value_wrap(left, "left ", NULL));
}

static void add_ready_entries(const struct value_maker *maker, struct value *outcome)
{
    struct value *entries = after_call(maker, 0), *ready = make_value(maker, VALUE_ARRAY, 0);

    for (struct value *entry = entries ? entries->first : NULL, *next; entry; entry = next) {
        next = entry->next;
        value_remove(entry, "events");
        if (value_number(entry, "revents"))
            value_add(ready, NULL, entry);
    }
    if (ready->first)
        value_add(outcome, NULL, ready);
    add_time_left(maker, outcome, 2);
}

static void add_ready_sets(const struct value_maker *maker, struct value *outcome)
{
    static const char *const labels[] = {"in ", "out ", "except "};

    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        struct value *set = after_call(maker, 1 + i);

        if (set && set->first)
            value_add(outcome, NULL, value_wrap(set, labels[i], NULL));
    }
    add_time_left(maker, outcome, 4);
}

struct value *value_of_outcome(const struct value_maker *with_names)
{
    const struct value_maker *maker =
        &(struct value_maker){with_names->arena, with_names->style, with_names->abi, with_names->call};
    enum call_id id = call_id(maker->call);
    bool polls = id == CALL_poll || id == CALL_ppoll;

    if (!polls && id != CALL_select && id != CALL_pselect6)
        return NULL;
    struct value *outcome = make_value(maker, VALUE_ARRAY, VALUE_WHOLE);
    if (maker->call->result == 0)
        value_add(outcome, NULL, make_word(maker, "Timeout"));
    else if (polls)
        add_ready_entries(maker, outcome);
    else
        add_ready_sets(maker, outcome);
    return outcome->first ? outcome : NULL;
}
