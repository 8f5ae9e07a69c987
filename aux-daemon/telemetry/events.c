#include "aux-daemon/telemetry/events.h"

#include "aux-daemon/telemetry/audit.h"
#include "aux-daemon/telemetry/counters.h"

#include <time.h>

static bool counting;
static _Thread_local const struct task *attended;

void observer_start_counting(void)
{
    counting = true;
}

double observer_clock(void)
{
    struct timespec now = {0};
    if (counting)
        (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void observer_attend(const struct task *task)
{
    attended = task;
}

void observer_note(const struct node_event *event, const char *address)
{
    struct node_event whole = *event;
    if (whole.peer_pin == NULL && attended != NULL)
        whole.peer_pin = &attended->peer;
    audit_write(&whole, address == NULL && attended != NULL ? attended->text : address);
    if (counting)
        counters_note(event, attended != NULL ? observer_clock() - attended->received_at : 0);
}
