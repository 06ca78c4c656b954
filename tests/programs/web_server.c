/*
 * The guide's slow web server, and its load. Both use loopback only.
 *
 *   web_server serve COUNT        prints its port, answers that many requests and ends
 *   web_server load PORT COUNT    makes that many
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif

static KEPT unsigned page_parse(const char *request)
{
    return strtoul(request + strcspn(request, "0123456789"), NULL, 10);
}

/* The fault: it tries every session in turn. */
static KEPT unsigned page_find_session(unsigned user)
{
    volatile unsigned session = 0;

    while (session != 40000000 + user)
        session++;
    return session;
}

static KEPT int page_render(int client, unsigned session)
{
    return dprintf(client, "HTTP/1.0 200 OK\r\n\r\nsession %u\n", session) < 0;
}

static KEPT int answer(int client)
{
    char request[256] = "";

    return read(client, request, sizeof(request) - 1) <= 0 ||
           page_render(client, page_find_session(page_parse(request))) || close(client) < 0;
}

static int serve(struct sockaddr_in *address, long count)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0), failed = 0;
    socklen_t size = sizeof(*address);

    if (bind(listener, (struct sockaddr *)address, size) < 0 || listen(listener, 16) < 0 ||
        getsockname(listener, (struct sockaddr *)address, &size) < 0)
        return 1;
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address->sin_port));
    while (count-- && !failed)
        failed = answer(accept(listener, NULL, NULL));
    return failed;
}

static int load(const struct sockaddr_in *address, long count)
{
    for (long i = 0; i < count; i++) {
        int server = socket(AF_INET, SOCK_STREAM, 0);
        char reply[256];

        if (connect(server, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
            dprintf(server, "GET /user/%ld HTTP/1.0\r\n\r\n", i) < 0 || read(server, reply, sizeof(reply)) <= 0)
            return 1;
        close(server);
    }
    return 0;
}

int main(int count, char **arguments)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};

    alarm(180);
    if (count == 3 && strcmp(arguments[1], "serve") == 0)
        return serve(&address, strtol(arguments[2], NULL, 10));
    if (count != 4 || strcmp(arguments[1], "load") != 0)
        return 2;
    address.sin_port = htons(strtol(arguments[2], NULL, 10));
    return load(&address, strtol(arguments[3], NULL, 10));
}
