/* Uses, their latency, and refusals, by key and client. Any thread may count. */
#pragma once

#include "base/buffer.h"
#include "node/audit_event.h"

void counters_note(const struct node_event *event, double seconds);
void put_counters(struct buffer *out);
void counters_free(void);
