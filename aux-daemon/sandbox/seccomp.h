/* The sandbox's seccomp filter. */
#ifndef HERMES_AUX_DAEMON_SANDBOX_SECCOMP_H
#define HERMES_AUX_DAEMON_SANDBOX_SECCOMP_H

/* Applies to every thread. Returns 0 or an errno value. */
int sandbox_filter_calls(void);

#endif
