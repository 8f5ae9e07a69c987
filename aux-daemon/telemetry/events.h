/* Passes the node's events to the audit log and to the metrics. Any thread may call these. */
#pragma once

#include "aux-daemon/threads/task_queue.h"
#include "node/audit_event.h"

/* Before any thread starts. */
void events_start_counting(void);
/* For a task's `received_at`. It reads no clock unless there are metrics. */
double events_clock(void);
/* The message that this thread is handling, or NULL. */
void events_set_task(const struct task *task);
/* A NULL address stands for that message's. */
void events_note(const struct node_event *event, const char *address);
