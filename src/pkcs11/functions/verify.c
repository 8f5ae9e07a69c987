/* Verifying, which needs no node. */
#include "pkcs11/functions/steps.h"
#include "pkcs11/key_type.h"

CK_RV C_VerifyInit(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    return step_begin_with_key(session, TO_VERIFY, mechanism, key);
}

static CK_RV verify(struct task *task, const struct span *whole, struct span signature)
{
    const struct key_type *type = task->token->type;
    struct span input;
    CK_RV rv = signature.data != NULL ? step_end_input(task, whole, &input) : CKR_ARGUMENTS_BAD;
    if (rv != CKR_OK)
        return rv;
    return signature.len == type->signature_len(task->token->key)
               ? type->verify(task, input, signature)
               : CKR_SIGNATURE_LEN_RANGE;
}

static CK_RV finish(CK_SESSION_HANDLE session, const struct span *whole, struct span signature)
{
    struct call call;
    return call_end(&call, call_resume_task(&call, session, TO_VERIFY)
                               ? verify(call.task, whole, signature)
                               : call.refusal);
}

CK_RV C_Verify(CK_SESSION_HANDLE session, CK_BYTE *data, CK_ULONG data_len, CK_BYTE *signature,
               CK_ULONG signature_len)
{
    return finish(session, &(struct span){data, data_len}, (struct span){signature, signature_len});
}

CK_RV C_VerifyUpdate(CK_SESSION_HANDLE session, CK_BYTE *part, CK_ULONG part_len)
{
    return step_add_part(session, TO_VERIFY, (struct span){part, part_len});
}

CK_RV C_VerifyFinal(CK_SESSION_HANDLE session, CK_BYTE *signature, CK_ULONG signature_len)
{
    return finish(session, NULL, (struct span){signature, signature_len});
}
