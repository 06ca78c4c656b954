/* I/O whose buffers hold more than what moves. Bytes that must not be shown are '#'. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "cases.h"

static char first[4], second[16];
static struct iovec room[] = {{first, sizeof(first)}, {NULL, 0}, {second, sizeof(second)}};
static char left[] = "left,", right[] = "right";
static struct iovec halves[] = {{left, 5}, {right, 5}};

/* Connects descriptors 10 and 11. */
static void connect_pair(int type)
{
    int ends[2];

    memset(first, '#', sizeof(first));
    memset(second, '#', sizeof(second));
    REQUIRE(socketpair(AF_UNIX, type, 0, ends) == 0 && dup2(ends[0], 10) == 10 && dup2(ends[1], 11) == 11);
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void vectors(void)
{
    connect_pair(SOCK_STREAM);
    REQUIRE(writev(10, halves, 2) == 10 && readv(11, room, 3) == 10);
}

static void short_and_failed(void)
{
    connect_pair(SOCK_STREAM | SOCK_NONBLOCK);
    REQUIRE(write(10, "abc", 3) == 3 && read(11, second, sizeof(second)) == 3);
    REQUIRE(read(11, second, sizeof(second)) < 0 && write(99, second, sizeof(second)) < 0);
}

static void messages(void)
{
    connect_pair(SOCK_DGRAM);
    REQUIRE(sendmsg(10, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0) == 10);
    REQUIRE(recvmsg(11, &(struct msghdr){.msg_iov = room, .msg_iovlen = 3}, 0) == 10);
}

static void many_messages(void)
{
    struct mmsghdr sent[] = {{{.msg_iov = halves, .msg_iovlen = 2}}, {{.msg_iov = halves + 1, .msg_iovlen = 1}}};
    struct mmsghdr taken[] = {{{.msg_iov = room, .msg_iovlen = 1}},
                              {{.msg_iov = room + 2, .msg_iovlen = 1}},
                              {{.msg_iov = room, .msg_iovlen = 3}}};

    connect_pair(SOCK_DGRAM);
    REQUIRE(sendmmsg(10, sent, 2, 0) == 2 && recvmmsg(11, taken, 3, MSG_DONTWAIT, NULL) == 2);
}

static void truncated_datagrams(void)
{
    connect_pair(SOCK_DGRAM);
    REQUIRE(write(10, "0123456789", 10) == 10 && recv(11, second, 3, MSG_TRUNC) == 10);
    REQUIRE(write(10, "abcdefghij", 10) == 10);
    REQUIRE(recvmsg(11, &(struct msghdr){.msg_iov = room, .msg_iovlen = 1}, MSG_TRUNC) == 10);
}

/* On TCP the flag throws the bytes away. */
static void discarded_stream(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

    memset(second, '#', sizeof(second));
    REQUIRE(bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    REQUIRE(connect(client, (struct sockaddr *)&address, length) == 0 && dup2(accept(listener, NULL, NULL), 11) == 11);
    REQUIRE(write(client, "gone", 4) == 4 && recv(11, second, 4, MSG_TRUNC | MSG_WAITALL) == 4);
}

static void large(void)
{
    static char text[100000];

    for (size_t i = 0; i < sizeof(text); i++)
        text[i] = (char)(i % 50 == 49 ? '\n' : 'a' + i / 50 % 26);
    REQUIRE(dup2(open("large", O_CREAT | O_WRONLY | O_TRUNC, 0666), 10) == 10);
    REQUIRE(write(10, text, sizeof(text)) == sizeof(text));
}

int main(int argc, char *argv[])
{
    static const struct test_case cases[] = {
        CASE(vectors),       CASE(short_and_failed),    CASE(messages),
        CASE(many_messages), CASE(truncated_datagrams), CASE(discarded_stream),
        CASE(large),
    };

    (void)argc;
    return RUN_CASES(cases, argv);
}
