/*
 * For programs that are a list of cases to trace. They run the cases named, or all that have no argument of their own.
 * Each case starts with access("@NAME"), by which tests/ktrace.bash finds its lines.
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct test_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function)      \
    {                       \
#function, function \
    }

#define REQUIRE(condition)                                                                       \
    do {                                                                                         \
        if (!(condition)) {                                                                      \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #condition, strerror(errno)); \
            _exit(99);                                                                           \
        }                                                                                        \
    } while (0)

static inline void mark(const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "@%s", name);
    REQUIRE(access(path, F_OK) < 0);
}

/* Runs a function in a child, and returns its wait status. */
static inline int in_child(void (*run)(void))
{
    pid_t child = fork();
    int status;

    REQUIRE(child >= 0);
    if (child == 0) {
        run();
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

static inline int run_cases(const struct test_case *cases, size_t count, char *argv[])
{
    for (size_t i = 0; i < count; i++) {
        if (!argv[1] || strcmp(argv[1], cases[i].name) == 0) {
            mark(cases[i].name);
            cases[i].run();
        }
    }
    mark("end");
    return 0;
}

#define RUN_CASES(cases, argv) run_cases(cases, sizeof(cases) / sizeof((cases)[0]), argv)
