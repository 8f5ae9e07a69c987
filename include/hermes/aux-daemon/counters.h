/* Uses, their latency, and refusals, by key and client. Any thread may count. */
#ifndef HERMES_AUX_DAEMON_COUNTERS_H
#define HERMES_AUX_DAEMON_COUNTERS_H

#include "hermes/base/buffer.h"
#include "hermes/protocol/event.h"

void counters_note(const struct node_event *event, double seconds);
void put_counters(struct buffer *out);
void counters_free(void);

#endif
