/* Whether a message goes to the workers or to the protocol thread, and in which order. */
#pragma once

#include "aux-daemon/net/fair_queue.h"
#include "aux-daemon/threads/pool.h"

struct dispatch {
    struct threads *threads;
    struct fair_queue for_workers;
    struct fair_queue for_protocol; /* the mesh and the admin bypass it */
};

void dispatch_init(struct dispatch *dispatch, struct threads *threads);
/*
 * Takes over a TASK_MESSAGE, or a TASK_DEFERRED from a worker. Each comes back as TASK_HANDLED,
 * with a refusal if the peer has too many waiting. `dialled` links carry replies.
 */
void dispatch_task(struct dispatch *dispatch, struct task *task, enum role role, bool dialled);
/* Takes over a TASK_MESSAGE, which comes back as TASK_HANDLED with this refusal. */
void dispatch_refuse(struct dispatch *dispatch, struct task *task, enum role role,
                     const struct error *why);
/* Peers that give up and dial again would otherwise leave work behind that nobody wants. */
void dispatch_cancel(struct dispatch *dispatch, link_id link);
void dispatch_destroy(struct dispatch *dispatch);
