#include "crypto/private_number.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <string.h>

/* EVP_PKEY_get_bn_param would skip leading zeros in variable time. */
bool private_number(const EVP_PKEY *key, const char *name, uint8_t *out, size_t len)
{
    OSSL_PARAM params[] = {OSSL_PARAM_construct_BN(name, out, len), OSSL_PARAM_END};
    memset(out, 0, len);
    if (!EVP_PKEY_get_params(key, params) || !OSSL_PARAM_modified(params))
        return false;
#if BYTE_ORDER == LITTLE_ENDIAN
    for (size_t i = 0; i < len / 2; i++) {
        uint8_t low = out[i];
        out[i] = out[len - 1 - i];
        out[len - 1 - i] = low;
    }
#endif
    return true;
}
