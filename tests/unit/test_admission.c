/* Which connections a full node takes and keeps, with real sockets on loopback. */
#include "support/unit.h"

#include "aux-daemon/net/connection_state.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

static struct connections all;
static struct listener listener;
static int dialled;
static int accepted;

static void on_accept(void *context, int fd, const union endpoint *remote)
{
    (void)context;
    (void)remote;
    accepted = fd;
}

/* While `fd` is open, the kernel picks the port for nobody else. */
static union endpoint reserve_port(int *fd)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    union endpoint at;
    socklen_t len = sizeof(at);
    *fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(evutil_make_listen_socket_reuseable(*fd), 0);
    assert_int_equal(bind(*fd, (struct sockaddr *)&any, sizeof(any)), 0);
    assert_int_equal(getsockname(*fd, &at.any, &len), 0);
    return at;
}

/* Leaves one connection in the listen queue. */
static int dial(void **state)
{
    struct error err;
    char address[ADDRESS_SIZE];
    int reserved = -1;
    (void)state;
    accepted = -1;
    listener = (struct listener){.accept = on_accept};
    all = (struct connections){
        .base = event_base_new(), .link_limits.most = 4, .admission.listener = &listener};
    union endpoint at = reserve_port(&reserved);
    endpoint_format(&at, address);
    assert_ok(listener_open(&listener, all.base, address, "--listen", &err), &err);
    (void)close(reserved);
    dialled = socket(AF_INET, SOCK_STREAM, 0);
    return connect(dialled, &at.any, endpoint_len(&at));
}

static int hang_up(void **state)
{
    (void)state;
    (void)close(dialled);
    (void)close(accepted);
    listener_close(&listener);
    link_limits_destroy(&all.link_limits);
    event_base_free(all.base);
    return 0;
}

static void await_accept(void)
{
    while (accepted < 0)
        assert_int_equal(event_base_loop(all.base, EVLOOP_ONCE), 0);
}

/* QEMU passes on only the first word of TCP_INFO. */
static bool kernel_tells_times(int fd)
{
    struct tcp_info info;
    socklen_t len = sizeof(info);
    assert_int_equal(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len), 0);
    return len > offsetof(struct tcp_info, tcpi_last_data_sent);
}

TEST(bytes_sent_in_the_listen_queue_earn_no_time)
{
    const int wait = 200;
    const int kernel_ticks = 30;
    millis came_at = clock_monotonic();
    (void)poll(NULL, 0, wait);
    assert_int_equal(write(dialled, "\026", 1), 1);
    await_accept();
    struct link link = {.socket.fd = accepted};
    struct connection connection = {.all = &all, .link = &link};
    admission_accept(&connection);
    millis quiet_for = clock_monotonic() - connection.link_slot.quiet_since;
    link_limits_remove(&all.link_limits, &connection.link_slot);
    millis least = kernel_tells_times(accepted) ? wait - kernel_ticks : 0;
    assert_in_range(quiet_for, least, clock_monotonic() - came_at + 1000);
}

TEST(a_hold_outlasts_the_pause_after_a_failed_accept)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    int status = event_base_loop(all.base, EVLOOP_ONCE);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(status, 0);

    listener_hold(&listener, true, true);
    assert_int_equal(event_base_loop(all.base, EVLOOP_ONCE), 0); /* until the pause ends */
    (void)event_base_loop(all.base, EVLOOP_NONBLOCK);
    assert_int_equal(accepted, -1);
    listener_hold(&listener, false, false);
    await_accept();
}

TEST(a_link_that_only_asks_for_tickets_has_one_turn)
{
    struct connection links[4];
    millis before = clock_monotonic();
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        links[i] = (struct connection){.all = &all, .role = ROLE_CLIENT, .holder = id_of(1)};
        assert_true(admission_place(&links[i]));
    }
    millis after = clock_monotonic();
    for (size_t i = 0; i < COUNT_OF(links); i++)
        link_slot_note_activity(&links[i].link_slot, after + 4900);
    const void *early = link_limits_busy_surplus(&all.link_limits, before + 4999);
    const void *late = link_limits_busy_surplus(&all.link_limits, after + 5000);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        link_limits_remove(&all.link_limits, &links[i].link_slot);
    assert_null(early);
    assert_ptr_equal(late, &links[0]);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, dial, hang_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(bytes_sent_in_the_listen_queue_earn_no_time),
        CASE(a_hold_outlasts_the_pause_after_a_failed_accept),
        CASE(a_link_that_only_asks_for_tickets_has_one_turn),
    };
    return RUN_TESTS(tests);
}
