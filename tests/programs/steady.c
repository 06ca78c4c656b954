/*
 * usage: steady ROUNDS_PER_SECOND
 * A paced load of forks, threads, file I/O and loopback TCP, which checks every result and counts what it does.
 * It prints "ready PID PORT", starts at the first byte of its standard input, and stops at the next or at the end. Then
 * it prints its counts. Each round begins with lseek(-1, ROUND).
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "cases.h"

#define TRANSFERS 4
#define ROUNDS_PER_CONNECTION 16

static struct {
    long rounds, forks, threads, writes, written, sends, sent, connects;
} made;
static struct sockaddr_in address = {.sin_family = AF_INET};
static int file, listener, client = -1, server = -1;

static void run_child(void)
{
    int status = 0, wanted = (int)(made.rounds % 90);
    pid_t pid = fork();

    if (pid == 0)
        _exit(wanted);
    REQUIRE(pid > 0 && waitpid(pid, &status, WUNTRACED) == pid && WIFEXITED(status) && WEXITSTATUS(status) == wanted);
    made.forks++;
}

static void *name_self(void *result)
{
    REQUIRE(prctl(PR_SET_NAME, "steady-thread") == 0);
    return result;
}

static void run_thread(void)
{
    pthread_t thread;
    void *result;

    REQUIRE(pthread_create(&thread, NULL, name_self, &made) == 0 && pthread_join(thread, &result) == 0);
    REQUIRE(result == &made);
    made.threads++;
}

static void reconnect(void)
{
    if (client >= 0)
        REQUIRE(close(client) == 0 && close(server) == 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    REQUIRE(connect(client, (struct sockaddr *)&address, sizeof(address)) == 0);
    REQUIRE((server = accept(listener, NULL, NULL)) >= 0);
    made.connects++;
}

static void transfer(void)
{
    char out[600], in[sizeof(out)];
    long size = 100 + made.writes % 500, offset = made.writes % 64 * 1024;

    memset(out, 'a' + (int)(made.writes % 26), size);
    REQUIRE(pwrite(file, out, size, offset) == size && pread(file, in, size, offset) == size);
    REQUIRE(memcmp(in, out, size) == 0);
    made.writes++;
    made.written += size;

    memset(in, 0, size);
    REQUIRE(send(client, out, size, 0) == size && recv(server, in, size, MSG_WAITALL) == size);
    REQUIRE(memcmp(in, out, size) == 0);
    made.sends++;
    made.sent += size;
}

static long nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A round that is late is not made up for. */
static int is_told_to_stop(long due)
{
    long left = due - nanoseconds();
    struct timespec pause = {left > 0 ? left / 1000000000 : 0, left > 0 ? left % 1000000000 : 0};
    int ready = ppoll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, &pause, NULL);

    REQUIRE(ready >= 0);
    return ready;
}

int main(int argc, char *argv[])
{
    long rate = argc == 2 ? strtol(argv[1], NULL, 10) : 0, due;
    char go;

    REQUIRE(rate > 0);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    file = open(".", O_TMPFILE | O_RDWR, 0600);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(file >= 0 && bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) == 0);
    dprintf(STDOUT_FILENO, "ready %d %d\n", getpid(), ntohs(address.sin_port));
    REQUIRE(read(STDIN_FILENO, &go, 1) >= 0);
    do {
        due = nanoseconds() + 1000000000 / rate;
        REQUIRE(lseek(-1, made.rounds, SEEK_SET) < 0);
        if (made.rounds % ROUNDS_PER_CONNECTION == 0)
            reconnect();
        run_child();
        run_thread();
        for (int i = 0; i < TRANSFERS; i++)
            transfer();
        made.rounds++;
    } while (!is_told_to_stop(due));
    dprintf(STDOUT_FILENO, "rounds=%ld forks=%ld threads=%ld writes=%ld written=%ld sends=%ld sent=%ld connects=%ld\n",
            made.rounds, made.forks, made.threads, made.writes, made.written, made.sends, made.sent, made.connects);
    return 0;
}
