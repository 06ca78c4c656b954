#include "record/witness.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "record/proc.h"

#define WAKE_ME 0 /* in place of a signal's number */
#define PATIENCE_MS 2000
#define LOOK_MS 50

static bool is_stopped(u32 id)
{
    struct buffer text = {0};
    u64 state = proc_read(&text, id, "stat") == 0 ? proc_stat_field(&text, 3) : 0;

    buffer_free(&text);
    return state == 'T' || state == 't';
}

static _Noreturn void attend(int socket, u32 command, u32 parent)
{
    struct pollfd request = {.fd = socket, .events = POLLIN};
    bool watching = false;
    sigset_t one;

    io_close_others(&socket, 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    for (int number;;) {
        if (poll(&request, 1, watching ? LOOK_MS : -1) == 0) {
            if (!is_stopped(command) && is_stopped(parent))
                kill(getppid(), SIGCONT);
            continue;
        }
        if (recv(socket, &number, sizeof(number), 0) != sizeof(number))
            _exit(0);
        watching = number == WAKE_ME;
        if (watching)
            continue;
        sigemptyset(&one);
        sigaddset(&one, number);
        number = sigtimedwait(&one, NULL, &(struct timespec){0}) == number ? number : -number;
        send(socket, &number, sizeof(number), MSG_NOSIGNAL);
    }
}

pid_t witness_start(int command_pidfd, int *socket)
{
    int ends[2] = {-1, -1}, self = proc_open_pidfd(getpid());
    u32 command = proc_id_of_pidfd(command_pidfd), parent = proc_id_of_pidfd(self);
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

    if (pid == 0)
        attend(ends[1], command, parent);
    io_close(&self);
    io_close(&ends[1]);
    if (pid < 0)
        io_close(&ends[0]);
    *socket = ends[0];
    return pid;
}

/* It is let end by itself, so that a flight recorder shows no killed process; but it may be stopped. */
void witness_stop(pid_t witness, int *socket)
{
    if (shutdown(*socket, SHUT_WR) == 0)
        poll(&(struct pollfd){.fd = *socket}, 1, LOOK_MS);
    io_close(socket);
    if (witness > 0 && kill(witness, SIGKILL) == 0)
        waitpid(witness, NULL, 0);
}

/* The kernel signals a group's newest member first, so the witness has the signal before we can ask. */
bool witness_saw(int socket, int number)
{
    struct pollfd reply = {.fd = socket, .events = POLLIN};
    int answer = 0;

    if (send(socket, &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return false;
    while (answer != number && answer != -number)
        if (poll(&reply, 1, PATIENCE_MS) <= 0 || recv(socket, &answer, sizeof(answer), 0) != sizeof(answer))
            return false;
    return answer == number;
}

void witness_wake_me(int socket)
{
    send(socket, &(int){WAKE_ME}, sizeof(int), MSG_NOSIGNAL | MSG_DONTWAIT);
}
