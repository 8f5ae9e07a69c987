/* Tells a service manager such as systemd when the node is ready, if $NOTIFY_SOCKET asks for that.
 */
#ifndef HERMES_AUX_DAEMON_NOTIFY_H
#define HERMES_AUX_DAEMON_NOTIFY_H

/* Before the sandbox, and before any thread starts. */
void notify_open(void);
/* Only the first call counts. For the keeper. */
void notify_ready(void);

#endif
