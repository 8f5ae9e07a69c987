#include "pkcs11/key_type.h"

static const struct key_type *const types[] = {
    [KEY_FILE_RSA] = &key_type_rsa,
    [KEY_FILE_EC] = &key_type_ec,
    [KEY_FILE_RSA_PSS] = &key_type_rsa_pss,
    [KEY_FILE_ED25519] = &key_type_ed25519,
};

const struct key_type *key_type_of(enum key_file_type type)
{
    return type < COUNT_OF(types) ? types[type] : NULL;
}

bool key_types_have(CK_MECHANISM_TYPE type)
{
    for (size_t i = KEY_FILE_FOREIGN + 1; i < COUNT_OF(types); i++) {
        if (mechanism_find(types[i]->mechanisms, type) != NULL)
            return true;
    }
    return false;
}

CK_RV code_of_verdict(enum combined verdict)
{
    static const CK_RV codes[] = {[COMBINED_OK] = CKR_OK,
                                  [COMBINED_WRONG] = CKR_SIGNATURE_INVALID,
                                  [COMBINED_NO_MEMORY] = CKR_HOST_MEMORY};
    return codes[verdict];
}
