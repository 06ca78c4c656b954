/*
 * utrace(3): puts a program's own data in its ktrace trace, as a USER record.
 * It needs no library, leaves errno alone, and does nothing when the program is not traced.
 *
 * SPDX-License-Identifier: BSD-2-Clause
 */
#ifndef KTRACE_UTRACE_H
#define KTRACE_UTRACE_H

#include <errno.h>
#include <stddef.h>
#include <sys/prctl.h>

#define UTRACE_MAX_LENGTH 2048
#define UTRACE_MAX_LABEL 63

/* The recorder knows this option ("ktrc"). The kernel does not, and refuses it without looking further. */
#define UTRACE_PRCTL_OPTION 0x6b747263

/* Returns 0, or -1 with nothing recorded if the label or the data is too long. `label` may be NULL. */
static __inline__ int utrace(const char *label, const void *addr, size_t len)
{
    const volatile char *name = label ? label : "";
    const volatile char *bytes = (const volatile char *)addr;
    size_t name_length = 0;
    int saved = errno;

    /* Reading both brings their pages in, which the recorder cannot do. */
    while (name[name_length])
        name_length++;
    if (name_length > UTRACE_MAX_LABEL || len > UTRACE_MAX_LENGTH || (len > 0 && !addr))
        return -1;
    if (len > 0) {
        char touched = (char)(bytes[0] ^ bytes[len - 1]);

        (void)touched;
    }
    prctl(UTRACE_PRCTL_OPTION, name, addr, len, name_length);
    errno = saved;
    return 0;
}

#endif
