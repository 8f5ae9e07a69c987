/*
 * Brackets one call from the host, which finds errno and OpenSSL's error queue as it left them.
 * A thread is not cancelled inside, and a fork waits for it unless it is waiting for the nodes.
 *
 *     return call_end(&call, call_begin(&call) ? work(&call) : call.refusal);
 */
#pragma once

#include "pkcs11/state.h"

struct call {
    CK_RV refusal;
    struct token_set *tokens; /* NULL before C_Initialize */
    struct token *token;
    CK_SESSION_HANDLE session;
    struct task *task;
    bool task_goes_on; /* otherwise call_end ends it, unless it reports it as active */

    bool has_entered;
    int host_errno;
    int host_cancel_state;
};

/* Each sets the fields that it names, or else `refusal`. call_end follows either way. */
MUST_USE bool call_begin(struct call *call);
MUST_USE bool call_begin_in_slot(struct call *call, CK_SLOT_ID slot);
MUST_USE bool call_begin_in_session(struct call *call, CK_SESSION_HANDLE session);
MUST_USE bool call_begin_task(struct call *call, CK_SESSION_HANDLE session, enum purpose purpose);
MUST_USE bool call_resume_task(struct call *call, CK_SESSION_HANDLE session, enum purpose purpose);
/* Returns `rv`. */
CK_RV call_end(struct call *call, CK_RV rv);

/* Returns `rv`, and lets the task go on if that is CKR_OK. */
CK_RV call_go_on(struct call *call, CK_RV rv);
