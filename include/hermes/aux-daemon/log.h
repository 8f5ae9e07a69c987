/* One line on standard error for each event. Any thread may call these. */
#ifndef HERMES_AUX_DAEMON_LOG_H
#define HERMES_AUX_DAEMON_LOG_H

#include "hermes/protocol/node.h"

/* Lines of LOG_LEVEL_REFUSAL are rationed, so that no peer can flood the log. */
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
