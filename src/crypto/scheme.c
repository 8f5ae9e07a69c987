#include "crypto/scheme.h"

#include "crypto/key_family.h"

const struct scheme *scheme_of(enum mode mode)
{
    static const struct scheme *const schemes[] = {
        [MODE_D_RSA] = &scheme_d_rsa,
        [MODE_T_RSA] = &scheme_t_rsa,
        [MODE_ECDSA] = &scheme_ecdsa,
        [MODE_ED25519] = &scheme_ed25519,
    };
    _Static_assert(COUNT_OF(schemes) == MODE_COUNT, "every mode needs a row");
    return mode < MODE_COUNT ? schemes[mode] : NULL;
}

bool scheme_is_in_0_1_0(const struct scheme *scheme)
{
    return scheme->mode <= MODE_ECDSA;
}

unsigned scheme_nodes_to_use(const struct scheme *scheme, unsigned threshold)
{
    return scheme->needs_honest_majority ? 2 * threshold - 1 : threshold;
}

bool scheme_check_generation(const struct scheme *scheme, unsigned nodes, unsigned threshold,
                             struct error *err)
{
    return key_family_of(scheme->family)->choose(NULL, nodes, threshold, err) != NULL;
}

const struct scheme *scheme_choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err)
{
    return key_family_of(key->family)->choose(key, nodes, threshold, err);
}

size_t sharing_reshare_cost(const struct scheme *scheme, const struct sharing *sharing)
{
    size_t commitments = scheme->is_additive ? 2 : sharing->threshold;
    const struct key_family_ops *family = key_family_of(scheme->family);
    return commitments *
           (family->commitment_cost != NULL ? family->commitment_cost(sharing->key) : 1);
}
