/* Decrypting, by the nodes, in one part. */
#include "pkcs11/functions/steps.h"
#include "pkcs11/key_type.h"

#include <string.h>

CK_RV C_DecryptInit(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    return step_begin_with_key(session, TO_DECRYPT, mechanism, key);
}

/*
 * A question about the size gets the modulus's. A shorter buffer must do if the message fits, and
 * the length that this tells is no oracle: an implicit rejection has one too.
 */
static CK_RV decrypt(struct call *call, struct span ciphertext, CK_BYTE *out, CK_ULONG *len)
{
    const struct key_type *type = call->token->type;
    struct buffer message = {0};
    CK_RV rv = CKR_OK;
    if (ciphertext.data == NULL || len == NULL)
        return CKR_ARGUMENTS_BAD;
    if (out == NULL)
        (void)step_has_room(call, out, len, type->signature_len(call->token->key), &rv);
    else if ((rv = type->decrypt(call->task, ciphertext, &message)) == CKR_OK &&
             step_has_room(call, out, len, message.len, &rv) && message.len > 0)
        memcpy(out, message.data, message.len);
    buffer_free(&message);
    return rv;
}

CK_RV C_Decrypt(CK_SESSION_HANDLE session, CK_BYTE *encrypted_data, CK_ULONG encrypted_data_len,
                CK_BYTE *data, CK_ULONG *data_len)
{
    struct call call;
    const struct span ciphertext = {encrypted_data, encrypted_data_len};
    return call_end(&call, call_resume_task(&call, session, TO_DECRYPT)
                               ? decrypt(&call, ciphertext, data, data_len)
                               : call.refusal);
}
