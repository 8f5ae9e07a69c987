#include "crypto/ecdsa/sign.h"

#include "crypto/ecdsa/scalar.h"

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

enum combined ecdsa_combine_var(struct ec_verifier *verifier, struct span digest, node_set signers,
                                const struct span answers[static NODE_SLOTS],
                                struct buffer *signature)
{
    const struct curve *curve = verifier->key->curve;
    struct span r = NO_BYTES;
    struct scalar sum = {0};
    FOR_EACH_NODE (i, signers) {
        struct reader in = reader_of(answers[i]);
        struct span claimed = get_span(&in, curve->len);
        struct scalar part;
        get_scalar(&in, curve, &part);
        if (!reader_done(&in) || (r.len > 0 && !span_equal_var(claimed, r)))
            return COMBINED_WRONG;
        r = claimed;
        scalar_add(curve, &sum, &sum, &part);
    }
    struct buffer s = {0};
    put_scalar(&s, curve, &sum);
    enum combined verdict = s.failed
                                ? COMBINED_NO_MEMORY
                                : ec_verify_var(verifier, digest, r, buffer_span(&s), signature);
    buffer_free(&s);
    return verdict;
}
