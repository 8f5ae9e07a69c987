/* The key types, and the tables through which OpenSSL calls the provider. */
#pragma once

#include "provider/key.h"

#include <openssl/core_names.h>

#define RSA_OPERATION_NAME "HERMES-RSA"
#define ECDSA_OPERATION_NAME "HERMES-ECDSA"
#define ED25519_OPERATION_NAME "HERMES-ED25519"
#define HASH_NAME_SIZE 64
/* From OpenSSL 3.2, which may be the library at run time whatever the headers. */
#define PARAM_NONCE_TYPE "nonce-type"

/*
 * One row for each key type: a word for identifiers, its other names, and the fields of struct
 * key_type. libssl knows a key by the standard names, and newer PEM readers find a decoder by the
 * OID. It is a macro because OpenSSL needs separate functions for each type.
 */
/* clang-format off */
#define KEY_TYPES(ROW)                                                                             \
    ROW(rsa, "rsaEncryption:" KEY_FILE_OID_RSA, "RSA", KEY_FILE_RSA,                               \
        OSSL_PKEY_PARAM_RSA_D, RSA_OPERATION_NAME, sign_rsa)                                       \
    ROW(rsa_pss, "RSASSA-PSS:" KEY_FILE_OID_RSA_PSS, "RSA-PSS", KEY_FILE_RSA_PSS,                  \
        OSSL_PKEY_PARAM_RSA_D, RSA_OPERATION_NAME, sign_rsa_pss)                                   \
    ROW(ec, "id-ecPublicKey:" KEY_FILE_OID_EC, "EC", KEY_FILE_EC,                                  \
        OSSL_PKEY_PARAM_PRIV_KEY, ECDSA_OPERATION_NAME, sign_ec)                                   \
    ROW(ed25519, "1.3.101.112:" KEY_FILE_OID_ED25519, "ED25519", KEY_FILE_ED25519,                 \
        OSSL_PKEY_PARAM_PRIV_KEY, ED25519_OPERATION_NAME, sign_ed25519)
/* clang-format on */

#define DECLARE_KEY_TYPE(type, ...)                                                                \
    key_signer sign_##type;                                                                        \
    extern const struct key_type key_type_##type;                                                  \
    extern const OSSL_DISPATCH decoder_##type[], keymgmt_##type[];
KEY_TYPES(DECLARE_KEY_TYPE)

extern const OSSL_DISPATCH signature_rsa[];
extern const OSSL_DISPATCH signature_ecdsa[];
extern const OSSL_DISPATCH signature_ed25519[];
extern const OSSL_DISPATCH cipher_rsa[];
extern const OSSL_DISPATCH encoder_der[];
extern const OSSL_DISPATCH encoder_pem[];
