/* Sessions. There is no PIN: whoever could read the key file may use it. */
#include "pkcs11/call.h"

/* The token is write-protected, but OpenSSH and Go fail unless they get a read-write session. */
static CK_RV open_session(const struct call *call, CK_FLAGS flags, CK_SESSION_HANDLE *session)
{
    if (session == NULL)
        return CKR_ARGUMENTS_BAD;
    if ((flags & CKF_SERIAL_SESSION) == 0)
        return CKR_SESSION_PARALLEL_NOT_SUPPORTED;
    return state_open_session(call->tokens, call->token,
                              flags & (CKF_SERIAL_SESSION | CKF_RW_SESSION), session);
}

CK_RV C_OpenSession(CK_SLOT_ID slot_id, CK_FLAGS flags, void *application, CK_NOTIFY notify,
                    CK_SESSION_HANDLE *session)
{
    struct call call;
    (void)application;
    (void)notify;
    return call_end(&call, call_begin_in_slot(&call, slot_id) ? open_session(&call, flags, session)
                                                              : call.refusal);
}

CK_RV C_CloseSession(CK_SESSION_HANDLE session)
{
    struct call call;
    return call_end(&call, call_begin_in_session(&call, session) ? state_close_session(session)
                                                                 : call.refusal);
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot_id)
{
    struct call call;
    if (call_begin_in_slot(&call, slot_id))
        state_close_sessions_of(call.token);
    return call_end(&call, call.refusal);
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE session, CK_SESSION_INFO *info)
{
    struct call call;
    if (!call_begin_in_session(&call, session))
        return call_end(&call, call.refusal);
    return call_end(&call, info != NULL ? state_session_info(session, info) : CKR_ARGUMENTS_BAD);
}

static CK_RV log_in(struct token *token, CK_USER_TYPE user_type)
{
    if (user_type != CKU_USER && user_type != CKU_SO && user_type != CKU_CONTEXT_SPECIFIC)
        return CKR_USER_TYPE_INVALID;
    (void)state_set_logged_in(token, true);
    return CKR_OK;
}

CK_RV C_Login(CK_SESSION_HANDLE session, CK_USER_TYPE user_type, CK_UTF8CHAR *pin, CK_ULONG pin_len)
{
    struct call call;
    (void)pin;
    (void)pin_len;
    return call_end(&call, call_begin_in_session(&call, session) ? log_in(call.token, user_type)
                                                                 : call.refusal);
}

CK_RV C_Logout(CK_SESSION_HANDLE session)
{
    struct call call;
    if (!call_begin_in_session(&call, session))
        return call_end(&call, call.refusal);
    bool was_logged_in = state_set_logged_in(call.token, false);
    return call_end(&call, was_logged_in ? CKR_OK : CKR_USER_NOT_LOGGED_IN);
}
