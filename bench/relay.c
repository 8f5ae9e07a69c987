/*
 * Forwards TCP connections on loopback, and holds their data for a while in each direction.
 * It shares the cores with what is measured, so it is one thread with one queue.
 */
#include "load/timing.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define SOCKETS_MAX 16384

/* One without bytes is the end of its stream. */
struct chunk {
    STAILQ_ENTRY(chunk) next;
    double due;
    int from;
    size_t len;
    char bytes[];
};

/* By descriptor. */
static struct end {
    uint16_t forwards_to; /* a port, if this is a listener */
    int partner;
    bool has_ended; /* all that it sent has been passed on */
} ends[SOCKETS_MAX];

static struct pollfd watched[SOCKETS_MAX];
static nfds_t watched_count;
static STAILQ_HEAD(, chunk) in_flight = STAILQ_HEAD_INITIALIZER(in_flight);
static _Atomic uint64_t *one_way_microseconds; /* a file that rig/relay.py writes to */

static void watch(int fd, struct end end)
{
    const int on = 1;
    REQUIRE(fd >= 0 && fd < SOCKETS_MAX, "too many connections");
    REQUIRE(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0,
            "cannot set a socket up");
    ends[fd] = end;
    watched[watched_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void listen_on(uint16_t port, uint16_t forwards_to)
{
    const int on = 1;
    const struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
                bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
                listen(fd, SOMAXCONN) == 0,
            "cannot listen on a port");
    watch(fd, (struct end){.forwards_to = forwards_to});
}

static void admit(int listener)
{
    const struct sockaddr_in address = loopback(ends[listener].forwards_to);
    int near = accept(listener, NULL, NULL);
    if (near < 0)
        return;
    int far = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(far >= 0, "too many connections");
    if (connect(far, (const struct sockaddr *)&address, sizeof(address)) != 0) {
        (void)close(near);
        (void)close(far);
        return;
    }
    watch(near, (struct end){.partner = far});
    watch(far, (struct end){.partner = near});
}

/* Returns false at the end of the stream. */
static bool receive(int fd)
{
    static char bytes[1 << 16];
    ssize_t got = recv(fd, bytes, sizeof(bytes), 0);
    size_t len = got > 0 ? (size_t)got : 0;
    struct chunk *chunk = malloc(sizeof(*chunk) + len);
    REQUIRE(chunk != NULL, "out of memory");
    chunk->due = wall_seconds() + 1e-6 * (double)*one_way_microseconds;
    chunk->from = fd;
    chunk->len = len;
    memcpy(chunk->bytes, bytes, len);
    STAILQ_INSERT_TAIL(&in_flight, chunk, next);
    return len > 0;
}

/* A send may block, which suits peers that keep reading. If it fails, the reading side finds out.
 */
static void pass_on(const struct chunk *chunk)
{
    int to = ends[chunk->from].partner;
    if (chunk->len > 0) {
        (void)send(to, chunk->bytes, chunk->len, MSG_NOSIGNAL);
    } else if (ends[to].has_ended) {
        (void)close(chunk->from);
        (void)close(to);
    } else {
        ends[chunk->from].has_ended = true;
        (void)shutdown(to, SHUT_WR);
    }
}

/* Returns the seconds until more is due. */
static double deliver(void)
{
    for (struct chunk *chunk = NULL; (chunk = STAILQ_FIRST(&in_flight)) != NULL; free(chunk)) {
        double left = chunk->due - wall_seconds();
        if (left > 0)
            return left;
        STAILQ_REMOVE_HEAD(&in_flight, next);
        pass_on(chunk);
    }
    return 3600;
}

static void read_for(double seconds)
{
    time_t whole = (time_t)seconds;
    const struct timespec timeout = {whole, (long)(1e9 * (seconds - (double)whole))};
    if (ppoll(watched, watched_count, &timeout, NULL) <= 0)
        return;
    for (nfds_t i = watched_count; i-- > 0;) {
        int fd = watched[i].fd;
        if (watched[i].revents == 0)
            continue;
        if (ends[fd].forwards_to != 0)
            admit(fd);
        else if (!receive(fd))
            watched[i] = watched[--watched_count];
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 4 && argc % 2 == 0, "usage: DELAY_FILE PORT TO_PORT [PORT TO_PORT]...");
    one_way_microseconds =
        mmap(NULL, sizeof(uint64_t), PROT_READ, MAP_SHARED, open(argv[1], O_RDONLY), 0);
    REQUIRE(one_way_microseconds != MAP_FAILED, "cannot map the file with the delay");
    for (int i = 2; i < argc; i += 2)
        listen_on((uint16_t)parse_number(argv[i]), (uint16_t)parse_number(argv[i + 1]));
    (void)fputs("relaying\n", stderr);
    for (;;)
        read_for(deliver());
}
