/* The sandbox's Landlock rules. */
#ifndef HERMES_AUX_DAEMON_SANDBOX_LANDLOCK_H
#define HERMES_AUX_DAEMON_SANDBOX_LANDLOCK_H

/* Returns 0 or an errno value. `audit_log` may be NULL. */
int sandbox_confine_files(const char *state_directory, const char *audit_log);

#endif
