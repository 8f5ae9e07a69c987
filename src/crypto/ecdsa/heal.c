/*
 * Donor i sends node j the value lambda_i s_i plus the pads it sent, minus those it received, all
 * modulo q. The pads cancel in the sum, which is f(j), and hide everything else.
 * See docs/protocols.md, "ECDSA" and "Healing".
 */
#include "crypto/ecdsa/scalar.h"
#include "crypto/ecdsa/sharing.h"

bool ec_heal_mask(const struct public_key *key, struct buffer *pad)
{
    struct scalar_source source = {0};
    struct scalar value;
    scalar_draw(&source, key->curve, &value);
    put_scalar(pad, key->curve, &value);
    bool ok = !source.failed && !pad->failed;
    wipe(&source, sizeof(source));
    wipe(&value, sizeof(value));
    return ok;
}

static bool add_up(const struct curve *curve, node_set set,
                   const struct span terms[static NODE_SLOTS], struct scalar *sum)
{
    struct scalar term;
    bool ok = true;
    *sum = (struct scalar){0};
    FOR_EACH_NODE (i, set) {
        ok = scalar_decode(curve, &term, terms[i]) && ok;
        scalar_add(curve, sum, sum, &term);
    }
    wipe(&term, sizeof(term));
    return ok;
}

bool ec_heal_contribution(const struct healing *healing, unsigned self, struct span share,
                          const struct span sent[static NODE_SLOTS],
                          const struct span received[static NODE_SLOTS], struct buffer *donation)
{
    static const int64_t signs[] = {1, 1, -1};
    const struct curve *curve = healing->sharing.key->curve;
    node_set others = healing->donors & ~node_bit(self);
    struct scalar terms[3];
    bool ok = scalar_decode(curve, &terms[0], share) && add_up(curve, others, sent, &terms[1]) &&
              add_up(curve, others, received, &terms[2]);
    if (ok) {
        struct scalar lambda = scalar_lagrange_var(curve, healing->donors, self, healing->target);
        scalar_multiply(curve, &terms[0], &terms[0], &lambda);
        scalar_dot(curve, &terms[0], terms, signs, COUNT_OF(terms));
        put_scalar(donation, curve, &terms[0]);
    }
    wipe(terms, sizeof(terms));
    return ok && !donation->failed;
}

bool ec_recover(const struct healing *healing, const struct span donations[static NODE_SLOTS],
                struct buffer *share)
{
    const struct curve *curve = healing->sharing.key->curve;
    struct scalar sum;
    bool well_formed = add_up(curve, healing->donors, donations, &sum);
    put_scalar(share, curve, &sum);
    wipe(&sum, sizeof(sum));
    return ec_share_is_valid(&healing->sharing, healing->target, buffer_span(share)) && well_formed;
}
