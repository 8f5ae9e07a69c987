/* One line on standard error for each event. Any thread may call these. */
#pragma once

#include "node/node.h"
#include "node/roles.h"

/* Lines of LOG_LEVEL_REFUSAL are rationed for each peer, so that none can flood the log. */
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
/* This thread's lines count against this peer until it passes NULL. Strangers count as one. */
void log_set_peer(const struct id *pin, bool is_stranger);
/* It also fills in the peer's name. */
void log_refused_request(struct keyring *ring, const struct id *pin, const char *address,
                         const struct error *why, char name[static PEER_NAME_SIZE]);
/* Call it every second, for the counts of lines that were left out. */
void log_tick(void);
/* Writes the last counts. */
void log_end(void);
