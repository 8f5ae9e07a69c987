/* The audit log: a line of JSON for each change, refusal and use. Any thread may write to it. */
#pragma once

#include "node/audit_event.h"

MUST_USE bool audit_open(const char *path, const char *node_name, struct error *err);
/* After the file has been rotated. If that fails it warns, and goes on with the old one. */
void audit_reopen(void);
/* Warns now if audit_reopen would fail. */
void audit_check_reopening(void);
/* Does nothing unless the log is open. `address` is the peer's, or NULL. */
void audit_write(const struct node_event *event, const char *address);
/* Call it every second, for the counts of refusals that were left out. */
void audit_tick(void);
void audit_close(void);
