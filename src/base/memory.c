#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        dprintf(STDERR_FILENO, "%s: out of memory\n", program_invocation_short_name);
        _exit(1);
    }
    return memory;
}

void *memory_new(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *memory_string(const char *text)
{
    return checked(strdup(text));
}

char *memory_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *memory_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it needs no field of its own. */
    if ((count & (count - 1)) == 0)
        array = memory_resize(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}
