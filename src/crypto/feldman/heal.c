/*
 * Donor i sends node j the value lambda_i s_i plus the pads it sent, minus those it received, all
 * modulo q. The pads cancel in the sum, which is f(j), and hide everything else.
 * See docs/protocols.md, "ECDSA" and "Healing".
 */
#include "crypto/feldman/sharing.h"

bool feldman_heal_mask(const struct public_key *key, struct buffer *pad)
{
    const struct group *group = group_of_key(key);
    struct group_scalar value = {0};
    bool ok = group->ops->draw(group, &value);
    put_group_scalar(pad, group, &value);
    wipe(&value, sizeof(value));
    return ok && !pad->failed;
}

/* Adds each term, times the weight, to `sum`. A term that is no scalar counts as zero. */
static bool add_terms(const struct group *group, node_set set,
                      const struct span terms[static NODE_SLOTS], int64_t weight,
                      struct group_scalar *sum)
{
    const struct group_scalar factor = group->ops->ratio_var(group, weight, 1);
    struct group_scalar term;
    bool ok = true;
    FOR_EACH_NODE (i, set) {
        ok = group_scalar_decode(group, &term, terms[i]) && ok;
        group->ops->multiply_add(group, sum, &factor, &term, sum);
    }
    wipe(&term, sizeof(term));
    return ok;
}

bool feldman_heal_contribution(const struct healing *healing, unsigned self, struct span share,
                               const struct span sent[static NODE_SLOTS],
                               const struct span received[static NODE_SLOTS],
                               struct buffer *donation)
{
    const struct group *group = group_of_key(healing->sharing.key);
    node_set others = healing->donors & ~node_bit(self);
    struct group_scalar own;
    struct group_scalar sum = {0};
    bool ok = group_scalar_decode(group, &own, share) && add_terms(group, others, sent, 1, &sum) &&
              add_terms(group, others, received, -1, &sum);
    if (ok) {
        const struct group_scalar lambda =
            group_lagrange_var(group, healing->donors, self, healing->target);
        group->ops->multiply_add(group, &sum, &lambda, &own, &sum);
        put_group_scalar(donation, group, &sum);
    }
    wipe(&own, sizeof(own));
    wipe(&sum, sizeof(sum));
    return ok && !donation->failed;
}

bool feldman_recover(const struct healing *healing, const struct span donations[static NODE_SLOTS],
                     struct buffer *share)
{
    const struct group *group = group_of_key(healing->sharing.key);
    struct group_scalar sum = {0};
    bool well_formed = add_terms(group, healing->donors, donations, 1, &sum);
    put_group_scalar(share, group, &sum);
    wipe(&sum, sizeof(sum));
    return feldman_share_is_valid(&healing->sharing, healing->target, buffer_span(share)) &&
           well_formed;
}
