#include "pkcs11/call.h"

#include "combiner/driver/fork_gate.h"
#include "pkcs11/dormant.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <pthread.h>

static bool refuse(struct call *call, CK_RV rv)
{
    call->refusal = rv;
    return false;
}

bool call_begin(struct call *call)
{
    *call = (struct call){.host_errno = errno};
    if (is_dormant()) {
        call->tokens = dormant_tokens();
        return call->tokens != NULL || refuse(call, CKR_CRYPTOKI_NOT_INITIALIZED);
    }
    /*
     * Where the module is the first to use OpenSSL, no exit handler frees that under the host's
     * threads. Where one has run, this fails, and nothing of OpenSSL's may be touched again.
     */
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
        return refuse(call, CKR_CRYPTOKI_NOT_INITIALIZED);
    call->has_entered = true;
    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->host_cancel_state);
    fork_gate_enter();
    (void)ERR_set_mark();
    call->tokens = state_tokens();
    return call->tokens != NULL || refuse(call, CKR_CRYPTOKI_NOT_INITIALIZED);
}

bool call_begin_in_slot(struct call *call, CK_SLOT_ID slot)
{
    if (!call_begin(call))
        return false;
    if (slot >= call->tokens->count)
        return refuse(call, CKR_SLOT_ID_INVALID);
    call->token = &call->tokens->tokens[slot];
    return true;
}

bool call_begin_in_session(struct call *call, CK_SESSION_HANDLE session)
{
    if (!call_begin(call))
        return false;
    call->session = session;
    call->token = call->has_entered ? state_session_token(call->tokens, session) : NULL;
    return call->token != NULL || refuse(call, CKR_SESSION_HANDLE_INVALID);
}

static bool borrow_task(struct call *call, enum purpose purpose, bool is_new)
{
    call->refusal = state_borrow_task(call->session, purpose, is_new, &call->task);
    return call->refusal == CKR_OK;
}

bool call_begin_task(struct call *call, CK_SESSION_HANDLE session, enum purpose purpose)
{
    return call_begin_in_session(call, session) && borrow_task(call, purpose, true);
}

bool call_resume_task(struct call *call, CK_SESSION_HANDLE session, enum purpose purpose)
{
    return call_begin_in_session(call, session) && borrow_task(call, purpose, false);
}

CK_RV call_go_on(struct call *call, CK_RV rv)
{
    call->task_goes_on = rv == CKR_OK;
    return rv;
}

CK_RV call_end(struct call *call, CK_RV rv)
{
    if (call->has_entered) {
        if (call->task != NULL)
            state_return_task(call->session, call->task,
                              call->task_goes_on || rv == CKR_OPERATION_ACTIVE);
        token_set_release(call->tokens);
        (void)ERR_pop_to_mark();
        fork_gate_leave();
        (void)pthread_setcancelstate(call->host_cancel_state, &call->host_cancel_state);
    }
    errno = call->host_errno;
    return rv;
}
