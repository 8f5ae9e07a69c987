#include "aux-daemon/telemetry/events.h"

#include "aux-daemon/telemetry/audit.h"
#include "aux-daemon/telemetry/counters.h"

#include <time.h>

static bool counting;
static _Thread_local const struct task *current_task;

void events_start_counting(void)
{
    counting = true;
}

double events_clock(void)
{
    struct timespec now = {0};
    if (counting)
        (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void events_set_task(const struct task *task)
{
    current_task = task;
}

void events_note(const struct node_event *event, const char *address)
{
    struct node_event whole = *event;
    if (whole.peer_pin == NULL && current_task != NULL)
        whole.peer_pin = &current_task->peer.pin;
    audit_write(&whole, address == NULL && current_task != NULL ? current_task->text : address);
    if (counting)
        counters_note(event, current_task != NULL ? events_clock() - current_task->received_at : 0);
}
