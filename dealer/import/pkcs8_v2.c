#include "dealer/import/pkcs8_v2.h"

#include "base/reader.h"
#include "crypto/der.h"
#include "crypto/private_key.h"

#include <openssl/asn1.h>
#include <openssl/core_names.h>
#include <openssl/params.h>

#define HALF_LEN 32

/* DER leaves no choice before the seed. Attributes may follow it, and the public key is last. */
EVP_PKEY *pkcs8_v2_read_ed25519(struct span der)
{
    static const uint8_t head[] = {
        0x02, 0x01, 0x01,                         /* version 2 */
        0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, /* 1.3.101.112 */
        0x04, 0x22, 0x04, 0x20,                   /* an OCTET STRING in another */
    };
    struct span fields;
    if (der.len == 0 || (der.data[0] & V_ASN1_CONSTRUCTED) == 0 ||
        !der_take(&der, V_ASN1_UNIVERSAL, V_ASN1_SEQUENCE, &fields))
        return NULL;
    struct reader in = reader_of(fields);
    reader_require(&in, span_equal_var(get_span(&in, sizeof(head)), SPAN_OF(head)));
    struct span seed = get_span(&in, HALF_LEN);
    struct span rest = get_rest(&in);
    if (in.failed || rest.len < HALF_LEN)
        return NULL;
    OSSL_PARAM halves[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, (void *)seed.data, HALF_LEN),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)(rest.data + rest.len - HALF_LEN),
                                HALF_LEN),
        OSSL_PARAM_END,
    };
    return private_key_import("ED25519", halves);
}
