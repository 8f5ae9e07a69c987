#include "hermes/crypto/ecdsa.h"

#include "hermes/crypto/context.h"
#include "hermes/crypto/scalar.h"

#include <openssl/evp.h>

bool ecdsa_answer(const struct curve *curve, struct span presignature, struct span digest,
                  struct buffer *answer)
{
    struct reader in = reader_of(presignature);
    struct scalar s;
    struct scalar part;
    put_span(answer, get_span(&in, curve->len));
    scalar_of_digest(curve, &s, digest);
    get_scalar(&in, curve, &part);
    scalar_multiply(curve, &s, &s, &part);
    get_scalar(&in, curve, &part);
    scalar_add(curve, &s, &s, &part);
    put_scalar(answer, curve, &s);
    wipe(&part, sizeof(part));
    return reader_done(&in) && !answer->failed;
}

static bool put_der(struct buffer *out, struct span r, struct span s)
{
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *first = BN_bin2bn(r.data, (int)r.len, NULL);
    BIGNUM *second = BN_bin2bn(s.data, (int)s.len, NULL);
    if (pair == NULL || !ECDSA_SIG_set0(pair, first, second)) {
        BN_free(first);
        BN_free(second);
        ECDSA_SIG_free(pair);
        return false;
    }
    int len = i2d_ECDSA_SIG(pair, NULL);
    uint8_t *bytes = len > 0 ? buffer_extend(out, (size_t)len) : NULL;
    bool ok = bytes != NULL && i2d_ECDSA_SIG(pair, &bytes) == len;
    ECDSA_SIG_free(pair);
    return ok;
}

static bool verifies(EVP_PKEY *public_key, struct span digest, struct span der)
{
    static const uint8_t nothing[1];
    EVP_PKEY_CTX *verifier = EVP_PKEY_CTX_new_from_pkey(crypto_context(), public_key, NULL);
    bool ok = verifier != NULL && EVP_PKEY_verify_init(verifier) == 1 &&
              EVP_PKEY_verify(verifier, der.data, der.len, digest.len > 0 ? digest.data : nothing,
                              digest.len) == 1;
    EVP_PKEY_CTX_free(verifier);
    return ok;
}

bool ecdsa_combine(const struct curve *curve, EVP_PKEY *public_key, struct span digest,
                   node_set signers, const struct span answers[static NODE_SLOTS],
                   struct buffer *signature)
{
    struct span r = NO_BYTES;
    struct scalar sum = {0};
    FOR_EACH_NODE (i, signers) {
        struct reader in = reader_of(answers[i]);
        struct span claimed = get_span(&in, curve->len);
        struct scalar part;
        get_scalar(&in, curve, &part);
        if (!reader_done(&in) || (r.len > 0 && !span_equal(claimed, r)))
            return false;
        r = claimed;
        scalar_add(curve, &sum, &sum, &part);
    }
    struct buffer s = {0};
    struct buffer der = {0};
    put_scalar(&s, curve, &sum);
    bool ok = put_der(&der, r, buffer_span(&s)) && verifies(public_key, digest, buffer_span(&der));
    if (ok)
        put_span(signature, buffer_span(&der));
    buffer_free(&s);
    buffer_free(&der);
    return ok && !signature->failed;
}
