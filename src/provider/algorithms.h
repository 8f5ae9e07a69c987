/* The key types, and the tables through which OpenSSL calls the provider. */
#ifndef HERMES_PROVIDER_ALGORITHMS_H
#define HERMES_PROVIDER_ALGORITHMS_H

#include "provider/key.h"

#define RSA_OPERATION_NAME "HERMES-RSA"
#define ECDSA_OPERATION_NAME "HERMES-ECDSA"
#define HASH_NAME_SIZE 64
/* From OpenSSL 3.2, which may be the library at run time whatever the headers. */
#define PARAM_NONCE_TYPE "nonce-type"

extern const struct key_type key_type_rsa;
extern const struct key_type key_type_rsa_pss;
extern const struct key_type key_type_ec;

extern const OSSL_DISPATCH decoder_rsa[];
extern const OSSL_DISPATCH decoder_rsa_pss[];
extern const OSSL_DISPATCH decoder_ec[];
extern const OSSL_DISPATCH keymgmt_rsa[];
extern const OSSL_DISPATCH keymgmt_rsa_pss[];
extern const OSSL_DISPATCH keymgmt_ec[];
extern const OSSL_DISPATCH signature_rsa[];
extern const OSSL_DISPATCH signature_ecdsa[];
extern const OSSL_DISPATCH cipher_rsa[];

#endif
