/* lkst mask. Listing and showing work without a recorder, too. */
#include <errno.h>
#include <unistd.h>

#include "base/escape.h"
#include "cmd/lkst/commands.h"
#include "flight/hooks.h"
#include "flight/maskset.h"

/* The running recorder's control, or NULL. */
static const struct flight_control *find_control(struct flight *flight)
{
    struct error error;

    if (flight_open(flight, &error) == 0)
        return flight->control;
    if (geteuid() == 0 && error.number != ENOENT)
        message_fail("%s", error.text);
    return NULL;
}

static void list_one(struct buffer *out, const struct maskset *maskset, const struct flight_control *control)
{
    size_t count = 0, start = out->length;

    for (size_t id = 0; id < EVENT_LIMIT; id++)
        count += maskset->events[id];
    escape_message(out, maskset->name);
    buffer_repeat(out, ' ', 12 - MINIMUM(out->length - start, 12U));
    buffer_format(out, " %2zu events%s\n", count,
                  control && strcmp(control->maskset.name, maskset->name) == 0 ? ", in use" : "");
}

static void list(void)
{
    struct flight flight;
    const struct flight_control *control = find_control(&flight);
    struct buffer out = {0};
    struct maskset maskset;

    for (enum builtin_maskset builtin = 0; builtin < MASKSET_LIMIT; builtin++) {
        maskset_builtin(&maskset, builtin);
        list_one(&out, &maskset, control);
    }
    for (size_t i = 0; control && i < FLIGHT_LOADED_LIMIT && control->loaded[i].name[0]; i++)
        list_one(&out, &control->loaded[i], control);
    print_output(&out);
}

static void show(const char *name)
{
    struct flight flight;
    const struct flight_control *control = find_control(&flight);
    struct buffer out = {0};
    struct maskset maskset;
    struct error error;

    insist(maskset_find(&maskset, name, control ? control->loaded : NULL, &error), &error);
    maskset_print(&out, &maskset, control ? control->available : NULL);
    print_output(&out);
}

static void set(const char *name, bool is_file)
{
    struct flight flight;
    struct maskset maskset;
    struct error error;

    if (is_file)
        insist(maskset_read(&maskset, name, &error), &error);
    open_recorder(&flight);
    if (!is_file)
        insist(maskset_find(&maskset, name, flight.control->loaded, &error), &error);
    insist(hooks_set_maskset(&flight, &maskset, &error), &error);
}

void command_mask(int argc, char *argv[])
{
    next_option(argc, argv, "+:", (const struct option[]){{0}});
    if (optind == argc)
        message_usage(lkst_usage, "mask needs list, show, set or load");
    argc -= optind;
    argv += optind;
    optind = 0;
    if (strcmp(argv[0], "list") == 0) {
        only_operands(argc, argv, 0, NULL);
        list();
    } else if (strcmp(argv[0], "show") == 0) {
        show(only_operands(argc, argv, 1, "a maskset's name"));
    } else if (strcmp(argv[0], "set") == 0) {
        set(only_operands(argc, argv, 1, "a maskset's name"), false);
    } else if (strcmp(argv[0], "load") == 0) {
        set(only_operands(argc, argv, 1, "a file"), true);
    } else {
        message_usage(lkst_usage, "mask needs list, show, set or load, not '%s'", argv[0]);
    }
}
