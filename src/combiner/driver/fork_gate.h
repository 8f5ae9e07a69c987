/*
 * A fork waits until no thread is inside the gate, so the child inherits no lock that is held and
 * no link that is half changed. Threads leave the gate whenever they wait. It does not nest.
 */
#pragma once

#include "base/error.h"

/* `in_child` runs in every child, before fork returns. The first call's handler stays. */
MUST_USE bool fork_gate_install(void (*in_child)(void));
void fork_gate_enter(void);
void fork_gate_leave(void);
