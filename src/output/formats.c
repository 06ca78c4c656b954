#include "output/output.h"

static const struct output_format *const formats[] = {
    &format_kdump,
};

const struct output_format *output_format_find(const char *name, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i]->name, name) == 0)
            return formats[i];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buffer_format(&names, "%s%s", i ? ", " : "", formats[i]->name);
    error_set(error, "unknown format '%s'; the formats are %s", name, buffer_string(&names));
    buffer_free(&names);
    return NULL;
}
