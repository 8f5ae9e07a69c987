/* A host may close descriptors that it did not open, and use their numbers for its own. */
#include "host.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_FD (STDERR_FILENO + 1)
/* The host's other ends go here, out of the way of the numbers that are reused. */
#define HIGH_FD 128
#define TIMER_SECONDS 100000
#define INFO_SIZE 512

enum kind {
    NOTHING,
    SOCKET,
    EPOLL,
    TIMER,
    KINDS
};

/* What the host has put under one number. */
struct own {
    enum kind kind;
    int other_end;
    char info[INFO_SIZE];
};

static struct own owned[HIGH_FD];
static bool was_open[HIGH_FD];

static bool is_open(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

static bool is_a(int fd, const char *kind)
{
    char path[32];
    char target[64] = {0};
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, kind) != NULL;
}

/* The flags and inode, and for an epoll what it watches. */
static void read_info(int fd, char info[static INFO_SIZE])
{
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    memset(info, 0, INFO_SIZE);
    int file = open(path, O_RDONLY);
    if (file >= 0 && read(file, info, INFO_SIZE - 1) < 0)
        info[0] = '\0';
    (void)close(file);
}

static int move_up(int fd)
{
    int moved = fcntl(fd, F_DUPFD, HIGH_FD);
    assert_true(moved >= 0 && close(fd) == 0);
    return moved;
}

/* Each has something pending that any read, wait or setting would use up. */
static int open_own(struct own *own)
{
    int pair[2] = {-1, -1};
    if (own->kind == SOCKET) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
        assert_int_equal(write(pair[1], "x", 1), 1);
        own->other_end = move_up(pair[1]);
        return move_up(pair[0]);
    }
    if (own->kind == EPOLL) {
        struct epoll_event once = {.events = EPOLLIN | EPOLLONESHOT};
        int epoll = move_up(epoll_create1(EPOLL_CLOEXEC));
        own->other_end = move_up(eventfd(1, 0));
        assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, own->other_end, &once), 0);
        return epoll;
    }
    const struct itimerspec far = {{TIMER_SECONDS, 0}, {TIMER_SECONDS, 0}};
    int timer = move_up(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    assert_int_equal(timerfd_settime(timer, 0, &far, NULL), 0);
    return timer;
}

static void reuse(int fd, enum kind kind)
{
    owned[fd] = (struct own){.kind = kind, .other_end = -1};
    if (kind == NOTHING) {
        assert_int_equal(close(fd), 0);
        return;
    }
    int own = open_own(&owned[fd]);
    assert_true(dup2(own, fd) == fd && close(own) == 0);
    read_info(fd, owned[fd].info);
}

static bool is_untouched(int fd)
{
    const struct own *own = &owned[fd];
    struct itimerspec left;
    if (own->kind == TIMER)
        return timerfd_gettime(fd, &left) == 0 && left.it_interval.tv_sec == TIMER_SECONDS &&
               left.it_value.tv_sec > TIMER_SECONDS / 2;
    char info[INFO_SIZE];
    read_info(fd, info);
    struct pollfd far = {.fd = own->other_end, .events = POLLIN};
    return strcmp(info, own->info) == 0 &&
           (own->kind == EPOLL || (recv(fd, info, 2, MSG_PEEK) == 1 && poll(&far, 1, 0) == 0));
}

static bool all_are_untouched(void)
{
    for (int fd = FIRST_FD; fd < HIGH_FD; fd++) {
        if (owned[fd].kind != NOTHING && !is_untouched(fd))
            return false;
    }
    return true;
}

/* Takes over at most `limit` of the provider's descriptors whose name in /proc has `which`. */
static void take_over(const char *which, int limit, enum kind kind)
{
    for (int fd = FIRST_FD; fd < HIGH_FD; fd++)
        was_open[fd] = is_open(fd);
    hermes = load_key(key_file_path, NULL);
    assert_true(signs_like_original(hermes) && signs_like_original(hermes));
    for (int fd = FIRST_FD; fd < HIGH_FD && limit > 0; fd++) {
        if (!was_open[fd] && is_a(fd, which)) {
            reuse(fd, kind);
            limit--;
        }
    }
}

/* Closes the host's own. Returns how many of the provider's are left. */
static int clean_up(void)
{
    int left = 0;
    for (int fd = FIRST_FD; fd < HIGH_FD; fd++) {
        if (owned[fd].kind != NOTHING)
            (void)close(owned[fd].other_end);
        if (!was_open[fd] && close(fd) == 0)
            left += owned[fd].kind == NOTHING;
        owned[fd].kind = NOTHING;
    }
    return left;
}

static void in_every_case(bool (*action)(void))
{
    static const struct {
        const char *which;
        int limit;
        int may_stay_open; /* only its timer tells the provider's epoll from the host's */
    } choices[] = {{"", HIGH_FD, 0},
                   {"socket", HIGH_FD, 0},
                   {"socket", 1, 0},
                   {"eventpoll", 1, 0},
                   {"timerfd", 1, 1}};
    EVP_PKEY_free(hermes);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        for (enum kind kind = NOTHING; kind < KINDS; kind++) {
            take_over(choices[i].which, choices[i].limit, kind);
            bool worked = action();
            EVP_PKEY_free(hermes);
            hermes = NULL;
            bool untouched = all_are_untouched();
            int left = clean_up();
            if (!worked || !untouched || left > choices[i].may_stay_open)
                fail_msg("%d of \"%s\" reused as kind %d: worked %d, untouched %d, %d left open",
                         choices[i].limit, choices[i].which, kind, worked, untouched, left);
        }
    }
}

static bool sign_thrice(void)
{
    bool ok = true;
    for (int i = 0; i < 3; i++)
        ok = ok && signs_like_original(hermes);
    return ok;
}

static bool sign_in_child(void)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(all_are_untouched() && signs_like_original(hermes) && all_are_untouched() ? 0 : 1);
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool do_nothing(void)
{
    return true;
}

static void signing_leaves_them_alone(void **state)
{
    (void)state;
    in_every_case(sign_thrice);
}

static void forking_leaves_them_alone(void **state)
{
    (void)state;
    in_every_case(sign_in_child);
}

static void freeing_the_key_leaves_them_alone(void **state)
{
    (void)state;
    in_every_case(do_nothing);
}

static void control_each_use_is_noticed(void **state)
{
    (void)state;
    EVP_PKEY_free(hermes);
    for (enum kind kind = SOCKET; kind < KINDS; kind++) {
        take_over("socket", 1, kind);
        assert_true(all_are_untouched());
        int fd = FIRST_FD;
        while (owned[fd].kind == NOTHING)
            fd++;
        struct epoll_event event;
        assert_true(send(fd, "x", 1, 0) == 1 || epoll_wait(fd, &event, 1, 0) == 1 ||
                    timerfd_settime(fd, 0, &(struct itimerspec){0}, NULL) == 0);
        assert_false(all_are_untouched());
        EVP_PKEY_free(hermes);
        hermes = NULL;
        (void)clean_up();
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(control_each_use_is_noticed),
        HOST_TEST(signing_leaves_them_alone),
        HOST_TEST(forking_leaves_them_alone),
        HOST_TEST(freeing_the_key_leaves_them_alone),
    };
    return host_take_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
