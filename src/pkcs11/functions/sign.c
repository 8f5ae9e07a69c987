/* Signing, by the nodes. They are asked only once the caller has room for the signature. */
#include "pkcs11/functions/steps.h"
#include "pkcs11/key_type.h"

#include <string.h>

CK_RV C_SignInit(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    return step_begin_with_key(session, TO_SIGN, mechanism, key);
}

static CK_RV sign(struct call *call, const struct span *whole, CK_BYTE *out, CK_ULONG *len)
{
    const struct key_type *type = call->token->type;
    struct buffer signature = {0};
    struct span input;
    CK_RV rv = CKR_OK;
    if (step_has_room(call, out, len, type->signature_len(call->token->key), &rv) &&
        (rv = step_end_input(call->task, whole, &input)) == CKR_OK &&
        (rv = type->sign(call->task, input, &signature)) == CKR_OK)
        memcpy(out, signature.data, signature.len);
    buffer_free(&signature);
    return rv;
}

static CK_RV finish(CK_SESSION_HANDLE session, const struct span *whole, CK_BYTE *out,
                    CK_ULONG *len)
{
    struct call call;
    return call_end(&call, call_resume_task(&call, session, TO_SIGN) ? sign(&call, whole, out, len)
                                                                     : call.refusal);
}

CK_RV C_Sign(CK_SESSION_HANDLE session, CK_BYTE *data, CK_ULONG data_len, CK_BYTE *signature,
             CK_ULONG *signature_len)
{
    return finish(session, &(struct span){data, data_len}, signature, signature_len);
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE session, CK_BYTE *part, CK_ULONG part_len)
{
    return step_add_part(session, TO_SIGN, (struct span){part, part_len});
}

CK_RV C_SignFinal(CK_SESSION_HANDLE session, CK_BYTE *signature, CK_ULONG *signature_len)
{
    return finish(session, NULL, signature, signature_len);
}
