/* Passes the node's events to the audit log and to the metrics. Any thread may call these. */
#ifndef HERMES_AUX_DAEMON_TELEMETRY_EVENTS_H
#define HERMES_AUX_DAEMON_TELEMETRY_EVENTS_H

#include "aux-daemon/threads/task_queue.h"
#include "node/audit_event.h"

/* Before any thread starts. */
void observer_start_counting(void);
/* For a task's `received_at`. It reads no clock unless there are metrics. */
double observer_clock(void);
/* The message that this thread is handling, or NULL. */
void observer_attend(const struct task *task);
/* A NULL address stands for that message's. */
void observer_note(const struct node_event *event, const char *address);

#endif
