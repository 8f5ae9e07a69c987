/* The key types, and the tables through which OpenSSL calls the provider. */
#ifndef HERMES_PROVIDER_ALGORITHMS_H
#define HERMES_PROVIDER_ALGORITHMS_H

#include "hermes/provider/key.h"

#define RSA_OPERATION_NAME "HERMES-RSA"
#define HASH_NAME_SIZE 64

extern const struct key_type key_type_rsa;
extern const struct key_type key_type_rsa_pss;

extern const OSSL_DISPATCH decoder_rsa[];
extern const OSSL_DISPATCH decoder_rsa_pss[];
extern const OSSL_DISPATCH keymgmt_rsa[];
extern const OSSL_DISPATCH keymgmt_rsa_pss[];
extern const OSSL_DISPATCH signature_rsa[];
extern const OSSL_DISPATCH cipher_rsa[];

#endif
