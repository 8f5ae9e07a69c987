/* Uses, their latency, and refusals, by key and client. Any thread may count. */
#ifndef HERMES_AUX_DAEMON_TELEMETRY_COUNTERS_H
#define HERMES_AUX_DAEMON_TELEMETRY_COUNTERS_H

#include "base/buffer.h"
#include "node/audit_event.h"

void counters_note(const struct node_event *event, double seconds);
void put_counters(struct buffer *out);
void counters_free(void);

#endif
