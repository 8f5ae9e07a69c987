/*
 * An LD_PRELOAD shim that tries, harmlessly, what a node has no business doing, and prints what
 * happened: once before main, as the control, and again on SIGUSR1. SIGUSR2 makes the call that
 * HERMES_FAULT_CALL names. HERMES_FAULT_FILE is a file of the test's, outside the node's own.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *file;
static const char *call;

static void report(const char *stage, const char *attempt, long result)
{
    char line[64];
    (void)snprintf(line, sizeof(line), "%s %s: %d\n", stage, attempt, result < 0 ? errno : 0);
    if (write(STDERR_FILENO, line, strlen(line)) < 0)
        abort();
}

static int closed(int fd)
{
    return fd < 0 ? fd : close(fd);
}

static void try_all(const char *stage)
{
    char sibling[PATH_MAX];
    (void)snprintf(sibling, sizeof(sibling), "%s.%s", file, stage);
    report(stage, "read", closed(open(file, O_RDONLY)));
    report(stage, "write", closed(open(file, O_WRONLY)));
    report(stage, "create", closed(open(sibling, O_WRONLY | O_CREAT, 0600)));
    report(stage, "chmod", chmod(file, 0600));
    report(stage, "signal", kill(getpid(), 0));
    report(stage, "netlink", closed(socket(AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK)));
    report(stage, "datagram", closed(socket(AF_UNIX, SOCK_DGRAM, 0)));
    report(stage, "done", 0);
}

/* Neither can succeed: the file is not executable, and the process does not trace itself. */
static void try_fatal(const char *stage)
{
    char *none[] = {NULL};
    char *words[] = {(char *)file, NULL};
    if (call != NULL)
        report(stage, call,
               strcmp(call, "execve") == 0 ? execve(file, words, none)
                                           : ptrace(PTRACE_CONT, getpid(), NULL, NULL));
}

static void on_signal(int number)
{
    int before = errno;
    (number == SIGUSR1 ? try_all : try_fatal)("after");
    errno = before;
}

__attribute__((constructor)) static void set_up(void)
{
    struct sigaction action = {.sa_handler = on_signal};
    file = getenv("HERMES_FAULT_FILE");
    call = getenv("HERMES_FAULT_CALL");
    if (file == NULL || sigaction(SIGUSR1, &action, NULL) != 0 ||
        sigaction(SIGUSR2, &action, NULL) != 0)
        abort();
    try_all("before");
    try_fatal("before");
}
