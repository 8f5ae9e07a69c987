#include "dealer/cli/interrupts.h"

#include "base/error.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const int numbers[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
static struct sigaction before[COUNT_OF(numbers)];
static unsigned holds;
static volatile sig_atomic_t caught;

static void put_off(int number)
{
    static const char notice[] = "hermes-dealer: interrupted; finishing first, so that no change "
                                 "is left without its file\n";
    if (caught != 0)
        return;
    int cause = errno;
    caught = number;
    if (number != SIGPIPE)
        (void)!write(STDERR_FILENO, notice, sizeof(notice) - 1);
    errno = cause;
}

/* A handler and not a mask, because the threads that look up names may be running already. */
void interrupts_hold(void)
{
    const struct sigaction action = {.sa_handler = put_off, .sa_flags = SA_RESTART};
    if (holds++ > 0)
        return;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (sigaction(numbers[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            (void)sigaction(numbers[i], &action, NULL);
    }
}

void interrupts_release(void)
{
    if (holds == 0 || --holds > 0)
        return;
    (void)fflush(stdout);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        (void)sigaction(numbers[i], &before[i], NULL);
    if (caught != 0)
        (void)raise(caught);
}

void interrupts_end(void)
{
    while (holds > 0)
        interrupts_release();
}
