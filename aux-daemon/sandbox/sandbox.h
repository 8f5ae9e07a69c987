/* Takes from a node that has started whatever it no longer needs. */
#pragma once

#include "base/error.h"

/* A sanitizer reads /proc and traces its own process, so such a build has a wider sandbox. */
#ifdef HERMES_SANITIZED
#define SANDBOX_ADMITS_SANITIZERS true
#else
#define SANDBOX_ADMITS_SANITIZERS false
#endif

/*
 * Fails if only a capability lets this process use the directory. Call it before writing there,
 * so that root leaves no file of its own in another user's directory.
 */
MUST_USE bool sandbox_check_state(const char *state_directory, struct error *err);
/* Makes this thread see files as it will inside the sandbox, even as root, or undoes that. */
void sandbox_obey_permissions(bool obeys);

/*
 * Call it once every listener is open, and before any thread starts: capabilities and Landlock
 * belong to a thread and its descendants. What the kernel lacks is logged, and is no failure.
 * Afterwards the node can still accept, connect and send datagrams. `audit_log` may be NULL.
 */
MUST_USE bool sandbox_enter(const char *state_directory, const char *audit_log, struct error *err);

/* Its two parts return 0 or an errno value. The filter applies to every thread. */
int sandbox_confine_files(const char *state_directory, const char *audit_log);
int sandbox_filter_calls(void);
