/* Tells the service manager at $NOTIFY_SOCKET, if there is one, when the node is ready. */
#pragma once

/* Before the sandbox, and before any thread starts. */
void sd_notify_open(void);
/* Only the first call counts. For the protocol thread. */
void sd_notify_ready(void);
