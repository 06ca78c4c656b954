#include "d/target.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exec.h"
#include "base/io.h"
#include "base/memory.h"

/* Splits the text in place. Returns NULL if a quote is left open. */
static char **split_words(char *text)
{
    char **words = memory_new((strlen(text) / 2 + 2) * sizeof(*words));
    size_t count = 0;
    char quote = 0;
    bool in_word = false;
    char *out = text;
    for (const char *at = text; *at; at++) {
        if (!quote && isspace((u8)*at)) {
            if (in_word)
                *out++ = '\0';
            in_word = false;
            continue;
        }
        if (!in_word)
            words[count++] = out;
        in_word = true;
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = quote ? 0 : *at;
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
            *out++ = *++at;
        else
            *out++ = *at;
    }
    *out = '\0';
    if (!quote)
        return words;
    free(words);
    return NULL;
}

static struct d_target *add(struct d_target **list, pid_t pid)
{
    while (*list)
        list = &(*list)->next;
    *list = memory_new(sizeof(**list));
    **list = (struct d_target){.pid = pid, .descriptor = (int)syscall(SYS_pidfd_open, pid, 0)};
    return *list;
}

static pid_t wait_for(pid_t pid, int *status)
{
    pid_t result;
    while ((result = waitpid(pid, status, 0)) < 0 && errno == EINTR)
        continue;
    return result;
}

/*
 * A child whose parent dies just now would be traced by init, and stay stopped for ever. So it dies with its parent,
 * until the parent has seen it stop and asked ptrace for the same. Its exit status is the errno of what failed.
 */
static _Noreturn void become_command(pid_t parent, const char *path, char *const words[], bool is_apart)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* In a process group alone, it would be stopped when it read the terminal. */
    if (is_apart)
        setsid();
    if (getppid() == parent && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0) {
        raise(SIGSTOP);
        prctl(PR_SET_PDEATHSIG, 0);
        execvp(path, words);
    }
    _exit(errno);
}

static int start_held(struct d_target **list, const char *command, const char *path, char *const words[], bool is_apart,
                      struct error *error)
{
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return error_system(error, "failed to execute %s", words[0]);
    if (pid == 0)
        become_command(parent, path, words, is_apart);
    int status = 0;
    while (wait_for(pid, &status) == pid && WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP) {
        ptrace(PTRACE_SETOPTIONS, pid, NULL, (void *)PTRACE_O_EXITKILL);
        ptrace(PTRACE_CONT, pid, NULL, (void *)(long)(WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status)));
    }
    if (!WIFSTOPPED(status)) {
        errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
        return error_system(error, "failed to execute %s%s", words[0], errno == EPERM ? " under ptrace" : "");
    }
    struct d_target *target = add(list, pid);
    target->command = command;
    target->is_held = true;
    return target->descriptor < 0 ? error_system(error, "cannot watch %s", words[0]) : 0;
}

int d_target_start(struct d_target **list, const char *command, bool is_apart, struct error *error)
{
    char *text = memory_string(command);
    char **words = split_words(text);
    char *path = words && words[0] ? exec_find(words[0], error) : NULL;
    int result = -1;
    if (path)
        result = start_held(list, command, path, words, is_apart, error);
    else if (!words || !words[0])
        error_set(error, "failed to execute '%s': %s", command,
                  words ? "there is no command" : "a quote is not closed");
    free(path);
    free(words);
    free(text);
    return result;
}

int d_target_grab(struct d_target **list, pid_t pid, struct error *error)
{
    if (add(list, pid)->descriptor >= 0)
        return 0;
    if (errno == EINVAL || errno == ENOENT)
        return error_set(error, "failed to grab pid %d: it is a thread, not a process", pid);
    return error_system(error, "failed to grab pid %d", pid);
}

void d_targets_release(struct d_target *list)
{
    for (struct d_target *target = list; target; target = target->next) {
        if (target->is_held)
            ptrace(PTRACE_DETACH, target->pid, NULL, NULL);
        target->is_held = false;
    }
}

void d_targets_free(struct d_target *list, bool spares)
{
    for (struct d_target *next; list; list = next) {
        next = list->next;
        if (list->command && (!spares || list->is_held || list->has_ended)) {
            kill(list->pid, SIGKILL);
            wait_for(list->pid, NULL);
        }
        io_close(&list->descriptor);
        free(list);
    }
}
