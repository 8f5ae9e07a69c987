/* Digests, which need no key and no node. */
#include "pkcs11/functions/steps.h"

#include <openssl/evp.h>
#include <string.h>

static CK_RV begin(struct task *task, const CK_MECHANISM *mechanism)
{
    if (mechanism == NULL)
        return CKR_ARGUMENTS_BAD;
    const struct mechanism *row = mechanism_find(digest_mechanisms, mechanism->mechanism);
    if (row == NULL)
        return CKR_MECHANISM_INVALID;
    return mechanism->ulParameterLen == 0 ? task_choose(task, row) : CKR_MECHANISM_PARAM_INVALID;
}

CK_RV C_DigestInit(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism)
{
    struct call call;
    return call_end(&call, call_begin_task(&call, session, TO_DIGEST)
                               ? call_go_on(&call, begin(call.task, mechanism))
                               : call.refusal);
}

static CK_RV finish(CK_SESSION_HANDLE session, const struct span *whole, CK_BYTE *out,
                    CK_ULONG *len)
{
    struct call call;
    struct span digest;
    CK_RV rv = CKR_OK;
    if (!call_resume_task(&call, session, TO_DIGEST))
        return call_end(&call, call.refusal);
    if (step_has_room(&call, out, len, (size_t)EVP_MD_CTX_get_size(call.task->digest), &rv) &&
        (rv = step_end_input(call.task, whole, &digest)) == CKR_OK)
        memcpy(out, digest.data, digest.len);
    return call_end(&call, rv);
}

CK_RV C_Digest(CK_SESSION_HANDLE session, CK_BYTE *data, CK_ULONG data_len, CK_BYTE *digest,
               CK_ULONG *digest_len)
{
    return finish(session, &(struct span){data, data_len}, digest, digest_len);
}

CK_RV C_DigestUpdate(CK_SESSION_HANDLE session, CK_BYTE *part, CK_ULONG part_len)
{
    return step_add_part(session, TO_DIGEST, (struct span){part, part_len});
}

CK_RV C_DigestFinal(CK_SESSION_HANDLE session, CK_BYTE *digest, CK_ULONG *digest_len)
{
    return finish(session, NULL, digest, digest_len);
}
