#include "pkcs11/mechanism.h"

const struct mechanism digest_mechanisms[] = {
    {CKM_SHA_1, CKF_DIGEST, HASH_SHA1, PARAMETER_NONE},
    {CKM_SHA224, CKF_DIGEST, HASH_SHA224, PARAMETER_NONE},
    {CKM_SHA256, CKF_DIGEST, HASH_SHA256, PARAMETER_NONE},
    {CKM_SHA384, CKF_DIGEST, HASH_SHA384, PARAMETER_NONE},
    {CKM_SHA512, CKF_DIGEST, HASH_SHA512, PARAMETER_NONE},
    {0},
};

const struct mechanism *mechanism_find(const struct mechanism *list, CK_MECHANISM_TYPE type)
{
    for (; list->flags != 0; list++) {
        if (list->type == type)
            return list;
    }
    return NULL;
}

enum hash hash_of_mechanism(CK_MECHANISM_TYPE type)
{
    const struct mechanism *digest = mechanism_find(digest_mechanisms, type);
    return digest != NULL ? digest->hash : HASH_NONE;
}

enum hash hash_of_mask_function(CK_RSA_PKCS_MGF_TYPE function)
{
    static const enum hash hashes[] = {
        [CKG_MGF1_SHA1] = HASH_SHA1,     [CKG_MGF1_SHA224] = HASH_SHA224,
        [CKG_MGF1_SHA256] = HASH_SHA256, [CKG_MGF1_SHA384] = HASH_SHA384,
        [CKG_MGF1_SHA512] = HASH_SHA512,
    };
    return function < COUNT_OF(hashes) ? hashes[function] : HASH_NONE;
}
