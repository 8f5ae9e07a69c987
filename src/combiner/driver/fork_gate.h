/*
 * A fork waits until no thread is inside the gate, so the child inherits no lock that is held and
 * no link that is half changed. It does not nest. The host's own fork handlers may pass it too.
 */
#pragma once

#include "base/error.h"

/* `in_child` runs in every child, before fork returns. The first call's handler stays. */
MUST_USE bool fork_gate_install(void (*in_child)(void));
void fork_gate_enter(void);
void fork_gate_leave(void);
/* Around every wait inside the gate, so that a fork need not wait too. */
void fork_gate_pause(void);
void fork_gate_resume(void);
