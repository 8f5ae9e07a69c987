/*
 * Wraps a node's part in Ed25519. On standard error it names each nonce that answers, and counts
 * those left when a link closes. The lies are:
 *
 *     shares  a wrong z_i
 *     gone    "the nonce is gone"
 *     reuse   a nonce stays in its pool
 */
#include "lies.h"

#include "node/nonce_pools.h"

#include <inttypes.h>

WRAP(frost_sign);
WRAP(nonces_take);
WRAP(nonces_forget_link);

bool lying_frost_sign(const struct frost_package *package, unsigned self,
                      const struct frost_nonce *nonce, const uint8_t share[static ED25519_LEN],
                      struct frost_answer *answer)
{
    uint64_t name = 0;
    memcpy(&name, nonce->hiding, sizeof(name));
    (void)fprintf(stderr, "answered with nonce %016" PRIx64 "\n", name);
    bool ok = honest_frost_sign(package, self, nonce, share, answer);
    answer->z[0] ^= tells("shares");
    return ok;
}

bool lying_nonces_take(struct key_nonces *key, uint64_t link,
                       const struct frost_commitment *commitment, struct buffer *secret)
{
    struct idle_secret again = {0};
    if (!honest_nonces_take(key, link, commitment, secret) || tells("gone"))
        return false;
    return !is_chosen("reuse") || (idle_secret_set(&again, buffer_span(secret)) &&
                                   nonces_add(key, link, commitment, &again));
}

void lying_nonces_forget_link(struct nonce_pools *pools, uint64_t link)
{
    honest_nonces_forget_link(pools, link);
    (void)fprintf(stderr, "nonces left: %zu\n", pools->count);
}
