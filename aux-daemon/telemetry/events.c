#include "aux-daemon/telemetry/events.h"

#include "aux-daemon/telemetry/audit.h"
#include "aux-daemon/telemetry/counters.h"
#include "base/clock.h"

static bool counting;
static _Thread_local const struct task *current_task;

void events_start_counting(void)
{
    counting = true;
}

double events_clock(void)
{
    return counting ? (double)clock_monotonic_nanos() / 1e9 : 0;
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
