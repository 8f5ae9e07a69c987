/* A mechanism, and PKCS#11's names for hashes. */
#pragma once

#include "crypto/request.h"

#include <p11-kit/pkcs11.h>

#define SIGNS (CKF_SIGN | CKF_VERIFY)

/* A list of them ends with one that has no flags. */
struct mechanism {
    CK_MECHANISM_TYPE type;
    CK_FLAGS flags; /* what it can do, given a key file with every right */
    enum hash hash; /* with which the module first hashes the input */
    enum {
        PARAMETER_NONE,
        PARAMETER_PSS,
        PARAMETER_OAEP,
    } parameter;
};

/* Every token has these. Without them Java refuses PSS. */
extern const struct mechanism digest_mechanisms[];

const struct mechanism *mechanism_find(const struct mechanism *list, CK_MECHANISM_TYPE type);
/* Both give HASH_NONE for any other. */
enum hash hash_of_mechanism(CK_MECHANISM_TYPE type);
enum hash hash_of_mask_function(CK_RSA_PKCS_MGF_TYPE function);
