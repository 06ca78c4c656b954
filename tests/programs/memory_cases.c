/* Paths and exec arguments in awkward places. With "-" as its first argument it ends at once. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <ktrace/utrace.h>

#include "cases.h"

#define SELF "/proc/self/exe"

/* Maps the bytes from a file, so that no page of them is in this process yet. */
static char *untouched(const void *bytes, size_t length)
{
    int fd = memfd_create("untouched", MFD_CLOEXEC);

    REQUIRE(fd >= 0 && pwrite(fd, bytes, length, 0) == (ssize_t)length);
    char *mapped = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    REQUIRE(mapped != MAP_FAILED && close(fd) == 0);
    return mapped;
}

static void untouched_path(void)
{
    REQUIRE(access(untouched("/cold/path", sizeof("/cold/path")), F_OK) < 0);
}

static void exec_untouched(void)
{
    static const char words[] = SELF "\0-\0cold argument";
    char *cold = untouched(words, sizeof(words));

    execve(cold, (char *[]){cold, cold + sizeof(SELF), cold + sizeof(SELF) + 2, NULL}, (char *[]){NULL});
    _exit(1);
}

static void untouched_exec(void)
{
    REQUIRE(in_child(exec_untouched) == 0);
}

static void page_end_path(void)
{
    size_t page = getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(pages != MAP_FAILED && munmap(pages + page, page) == 0);
    REQUIRE(access(memcpy(pages + page - sizeof("/at/the/edge"), "/at/the/edge", sizeof("/at/the/edge")), F_OK) < 0);
}

/* On arm64 a program may keep a tag in a pointer's top byte, as Android's and HWASan's allocators do. */
static void tagged_pointers(void)
{
    size_t tag = prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0) == 0 ? 0x5aUL << 56 : 0;
    char path[] = "/tagged/path";
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

    REQUIRE(access((char *)((size_t)path | tag), F_OK) < 0 && errno == ENOENT);
    REQUIRE(write(fd, (char *)((size_t)path | tag), 7) == 7 && close(fd) == 0);
}

static void longest_path(void)
{
    static char path[4096];

    for (size_t i = 0; i < sizeof(path) - 1; i++)
        path[i] = i % 8 == 0 ? '/' : 'p';
    path[sizeof(path) - 2] = 'Z';
    REQUIRE(access(path, F_OK) < 0 && errno == ENOENT);
}

static void wild_pointers(void)
{
    REQUIRE(syscall(SYS_chdir, NULL) < 0 && errno == EFAULT);
    REQUIRE(syscall(SYS_chdir, 0x1000) < 0 && errno == EFAULT);
}

static void two_paths(void)
{
    REQUIRE(renameat(AT_FDCWD, "/no/old", AT_FDCWD, "/no/new \"\n\033[2J") < 0);
}

static void failed_exec(void)
{
    char first[] = "first", second[] = "second", variable[] = "SECRET=sesame";

    REQUIRE(execve("/no/program", (char *[]){first, second, NULL}, (char *[]){variable, NULL}) < 0);
}

static void exec_with(size_t count, size_t longest)
{
    char **words = calloc(count + 4, sizeof(*words)), *large = calloc(longest + 1, 1), dash[] = "-", empty[] = "";

    REQUIRE(words && large);
    words[0] = words[1] = dash;
    words[2] = empty;
    memset(large, 'L', longest);
    for (size_t i = 3; i < count + 3; i++)
        if (i == 3 || longest > 100000)
            words[i] = large;
        else
            REQUIRE(asprintf(&words[i], "word%zu", i) > 0);
    execve(SELF, words, (char *[]){NULL});
    _exit(1);
}

static void exec_many(void)
{
    exec_with(400, 10240);
}

static void many_arguments(void)
{
    REQUIRE(in_child(exec_many) == 0);
}

static void exec_too_many(void)
{
    exec_with(10, 120000);
}

static void too_many_arguments(void)
{
    REQUIRE(in_child(exec_too_many) == 0);
}

static void user_data(void)
{
    static char most[UTRACE_MAX_LENGTH + 1];

    memset(most, 'u', sizeof(most));
    errno = EDOM;
    REQUIRE(utrace("greeting", "hello", 5) == 0 && utrace("most", most, UTRACE_MAX_LENGTH) == 0);
    REQUIRE(utrace("more", most, sizeof(most)) < 0 && utrace("cold", untouched("brr", 3), 3) == 0 && errno == EDOM);
}

int main(int argc, char *argv[])
{
    static const struct test_case cases[] = {
        CASE(untouched_path),     CASE(untouched_exec), CASE(page_end_path),   CASE(longest_path),
        CASE(wild_pointers),      CASE(two_paths),      CASE(failed_exec),     CASE(many_arguments),
        CASE(too_many_arguments), CASE(user_data),      CASE(tagged_pointers),
    };

    return argc > 1 && strcmp(argv[1], "-") == 0 ? 0 : RUN_CASES(cases, argv);
}
