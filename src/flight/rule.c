#include "flight/rule.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "abi/call_set.h"
#include "abi/names.h"
#include "base/exec.h"
#include "base/memory.h"
#include "base/nearest.h"
#include "base/units.h"
#include "flight/maskset.h"

/* A condition or an action. */
struct word {
    const char *name;
    const char *example; /* of its value, if it takes one */
    const char *hooks;
};

static const struct word conditions[CONDITION_LIMIT] = {
    [CONDITION_OOPS] = {"oops", NULL, "console"},
    [CONDITION_WARN] = {"warn", NULL, "error_report_end"},
    [CONDITION_OOM] = {"oom", NULL, "mark_victim"},
    [CONDITION_HUNG_TASK] = {"hung-task", NULL, "sched_process_hang"},
    [CONDITION_SIGNAL] = {"signal", "SEGV", "sched_process_exit"},
    [CONDITION_MARK] = {"mark", "TEXT", ""},
    [CONDITION_SYSCALL] = {"syscall", "100ms", "sys_enter sys_exit sched_switch"},
    [CONDITION_RUNQUEUE] = {"runqueue", "20ms", "sched_switch sched_wakeup sched_wakeup_new"},
    [CONDITION_BLOCK] = {"block", "500ms", "block_rq_issue block_rq_complete block_rq_merge"},
};

static const struct word actions[ACTION_LIMIT] = {
    [ACTION_SNAPSHOT] = {"snapshot"},    [ACTION_FREEZE] = {"freeze"}, [ACTION_MASK] = {"mask", "NAME"},
    [ACTION_EXEC] = {"exec", "PROGRAM"}, [ACTION_NONE] = {"none"},
};

/* Cuts "name=value" in two, and returns the name's index, or -1. */
static int parse_word(const struct word *words, int count, const char *what, char *text, char **value,
                      struct error *error)
{
    struct nearest nearest = {.word = strsep(&text, "=")};

    *value = text;
    for (int i = 0; i < count; i++) {
        nearest_offer(&nearest, words[i].name);
        if (nearest.distance != 0)
            continue;
        if (words[i].example && !(text && *text))
            return error_set(error, "%s needs a value, as in %s=%s", nearest.best, nearest.best, words[i].example);
        if (!words[i].example && text)
            return error_set(error, "%s takes no value", nearest.best);
        return i;
    }
    return error_set(error, "'%s' is not %s; the nearest is '%s'", nearest.word, what, nearest.best);
}

static enum call_watch default_watch(const struct abi_call *call)
{
    if (!call)
        return WATCH_UNLESS_IDLE;
    if (call->classes & (CLASS_IDLE | CLASS_NO_RETURN) || call->id == CALL_vfork)
        return WATCH_NEVER;
    return call->classes & (CLASS_READ | CLASS_COPY) || call->id == CALL_recvmmsg ? WATCH_UNLESS_IDLE : WATCH_ALWAYS;
}

/* `list` is NULL for every call but the idle waits. */
static int choose_calls(struct rule *rule, const char *list, struct error *error)
{
    struct call_set set;

    if (list && call_set_parse(&set, list, error) < 0)
        return -1;
    for (enum abi_id abi = 1; abi < ABI_LIMIT; abi++) {
        for (u32 number = 0; number < ABI_CALL_LIMIT; number++) {
            enum call_watch watch = default_watch(abi_call(abi, number));

            /* A list of exceptions names no idle wait. */
            if (list && !call_set_has_number(&set, abi, number))
                watch = WATCH_NEVER;
            else if (list && *list != '!')
                watch = WATCH_ALWAYS;
            rule->calls[abi][number] = watch;
        }
    }
    return 0;
}

static int parse_condition(struct rule *rule, char *text, struct error *error)
{
    char *value;

    if (strlen(text) >= sizeof(rule->condition_text) - 3)
        return error_set(error, "a condition has at most %zu bytes", sizeof(rule->condition_text) - 4);
    strcpy(rule->condition_text, text);
    int condition = parse_word(conditions, CONDITION_LIMIT, "a condition", text, &value, error);
    if (condition < 0)
        return -1;
    rule->condition = condition;
    if (condition == CONDITION_SIGNAL && !(rule->value = abi_signal_number(value)))
        return error_set(error, "'%s' is not a signal, such as SEGV or 11", value);
    if (!rule_is_on_latency(rule))
        return 0;
    const char *bound = condition == CONDITION_SYSCALL ? strsep(&value, ",") : value;
    if (units_parse_duration(bound, &rule->value, error) < 0)
        return -1;
    if (rule->value == 0)
        return error_set(error, "a bound on a latency must be above 0");
    return condition == CONDITION_SYSCALL ? choose_calls(rule, value, error) : 0;
}

/* The daemon has another directory, and a link is kept, as a program may go by the name that it is run under. */
static int find_program(struct rule *rule, const char *name, struct error *error)
{
    char *path = exec_find(name, error), *here = get_current_dir_name();
    bool relative = path && *path != '/' && here;
    int result = path ? 0 : -1;

    if (path && snprintf(rule->program, sizeof(rule->program), "%s%s%s", relative ? here : "", relative ? "/" : "",
                         path) >= (int)sizeof(rule->program))
        result = error_set(error, "a program's path has at most %zu bytes", sizeof(rule->program) - 1);
    free(path);
    free(here);
    return result;
}

static int parse_action(struct flight_control *control, struct rule *rule, char *text, struct error *error)
{
    char *value;
    int action = parse_word(actions, ACTION_LIMIT, "an action", text, &value, error);

    if (action < 0)
        return -1;
    rule->action = action;
    if (action == ACTION_EXEC)
        return find_program(rule, value, error);
    if (action != ACTION_MASK)
        return 0;
    if (maskset_find(&rule->maskset, value, control->loaded, error) < 0)
        return -1;
    return maskset_remember(control->loaded, &rule->maskset, error);
}

/* A mark's text and a program's path may hold colons too. */
static char *find_separator(char *text)
{
    char *separator = strcasestr(text, ":exec=");

    if (!separator)
        separator = strcasestr(text, ":mask=");
    return separator ? separator : strrchr(text, ':');
}

int rule_add(struct flight_control *control, const char *text, struct error *error)
{
    if (control->rule_count == FLIGHT_RULE_LIMIT)
        return error_set(error, "there can be at most %d triggers, with the default ones", FLIGHT_RULE_LIMIT);
    struct rule *rule = memset(&control->rules[control->rule_count], 0, sizeof(*rule));
    char *copy = memory_string(text), *separator = find_separator(copy);

    if (separator)
        *separator = '\0';
    int result = parse_condition(rule, copy, error);
    if (result == 0 && !separator)
        result = error_set(error, "'%s' has no action, as in %s:snapshot", text, text);
    else if (result == 0)
        result = parse_action(control, rule, separator + 1, error);
    control->rule_count += result == 0;
    free(copy);
    return result;
}

int rule_add_defaults(struct flight_control *control, struct error *error)
{
    static const enum condition defaults[] = {CONDITION_OOPS, CONDITION_OOM, CONDITION_HUNG_TASK};
    u32 named = 0, kept = 0;

    for (u32 i = 0; i < control->rule_count; i++) {
        named |= 1U << control->rules[i].condition;
        if (control->rules[i].action != ACTION_NONE)
            memmove(&control->rules[kept++], &control->rules[i], sizeof(struct rule));
    }
    control->rule_count = kept;
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        char text[32];

        snprintf(text, sizeof(text), "%s:snapshot", conditions[defaults[i]].name);
        if (!(named >> defaults[i] & 1) && rule_add(control, text, error) < 0)
            return -1;
    }
    return 0;
}

const char *rule_condition_name(const struct rule *rule)
{
    return conditions[rule->condition].name;
}

const char *rule_hooks(const struct rule *rule)
{
    return conditions[rule->condition].hooks;
}

bool rule_is_on_latency(const struct rule *rule)
{
    return rule->condition >= CONDITION_SYSCALL;
}

bool rule_matches_mark(const struct rule *rule, const char *text)
{
    return rule->condition == CONDITION_MARK && strcmp(rule->condition_text + strlen("mark="), text) == 0;
}

void rule_print(struct buffer *out, const struct rule *rule)
{
    buffer_format(out, "%s:%s", rule->condition_text, actions[rule->action].name);
    if (actions[rule->action].example)
        buffer_format(out, "=%s", rule->action == ACTION_MASK ? rule->maskset.name : rule->program);
}
