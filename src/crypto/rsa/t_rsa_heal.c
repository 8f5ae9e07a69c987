/*
 * Donor i sends node j the value c_i s_i plus the pads it sent, minus those it received, all modulo
 * W = 2^(B+64). The pads cancel in the sum, which is D f(j), and hide everything else.
 * See docs/protocols.md, "Healing".
 */
#include "crypto/ct_mask.h"
#include "crypto/lagrange.h"
#include "crypto/random.h"
#include "crypto/rsa/t_rsa.h"

static size_t sum_bits(const struct rsa_key *key)
{
    return t_rsa_share_bits(key) + 64;
}

bool t_rsa_heal_mask(const struct public_key *key, struct buffer *pad)
{
    size_t len = sum_bits(key->rsa) / 8;
    uint8_t *bytes = buffer_extend(pad, len);
    return bytes != NULL && random_bytes(bytes, len);
}

static bool accumulate(struct fixed_int *sum, int sign, node_set set,
                       const struct span terms[static NODE_SLOTS])
{
    size_t width = (size_t)sum->limbs * 64;
    struct fixed_int term;
    bool ok = true;
    FOR_EACH_NODE (i, set) {
        ok = ok && terms[i].len == width / 8;
        fixed_int_from_bytes(&term, width, terms[i]);
        fixed_int_scale(&term, sign);
        fixed_int_add(sum, &term);
    }
    fixed_int_wipe(&term);
    return ok;
}

bool t_rsa_heal_contribution(const struct healing *healing, unsigned self, struct span share,
                             const struct span sent[static NODE_SLOTS],
                             const struct span received[static NODE_SLOTS], struct buffer *donation)
{
    size_t width = sum_bits(healing->sharing.key->rsa);
    node_set others = healing->donors & ~node_bit(self);
    struct lagrange weights;
    struct fixed_int value;
    lagrange_at_var(&weights, healing->donors, healing->target);
    fixed_int_from_bytes(&value, width, share);
    fixed_int_scale(&value, weights.numerator[self]);
    bool ok = accumulate(&value, 1, others, sent) && accumulate(&value, -1, others, received);
    if (ok)
        put_fixed_int(donation, &value, width / 8);
    fixed_int_wipe(&value);
    return ok && !donation->failed;
}

/* Leaves the quotient in `x`. Returns whether the division was exact. */
static mask divide(struct fixed_int *x, mp_limb_t divisor)
{
    mp_limb_t scratch[4 * FIXED_INT_MAX_LIMBS];
    struct fixed_int quotient = {.limbs = x->limbs};
    if ((size_t)mpn_sec_div_qr_itch(x->limbs, 1) > COUNT_OF(scratch))
        return 0;
    quotient.limb[x->limbs - 1] =
        mpn_sec_div_qr(quotient.limb, x->limb, x->limbs, &divisor, 1, scratch);
    mask exact = mask_zero(x->limb[0]);
    *x = quotient;
    fixed_int_wipe(&quotient);
    wipe(scratch, sizeof(scratch));
    return exact;
}

/*
 * Donors can shift the sum, so which check failed would tell them about the share. A candidate that
 * is inexact or outside [2^(B-6), 2^B) is swapped for O, and takes the same path as any other.
 */
bool t_rsa_recover(const struct healing *healing, const struct span donations[static NODE_SLOTS],
                   struct buffer *share)
{
    const struct rsa_key *key = healing->sharing.key->rsa;
    struct lagrange weights;
    struct fixed_int candidate;
    struct fixed_int substitute;
    lagrange_at_var(&weights, healing->donors, healing->target);
    fixed_int_init(&candidate, sum_bits(key));
    fixed_int_init(&substitute, sum_bits(key));
    fixed_int_add_power_of_two(&substitute, t_rsa_offset_exponent(key));

    mask plausible = accumulate(&candidate, 1, healing->donors, donations);
    plausible &= divide(&candidate, (mp_limb_t)weights.denominator);
    plausible &= mask_zero(candidate.limb[candidate.limbs - 1]);
    plausible &= ~mask_zero(candidate.limb[candidate.limbs - 2] >> (64 - 6));
    mpn_cnd_swap(1 ^ plausible, candidate.limb, substitute.limb, candidate.limbs);
    put_fixed_int(share, &candidate, t_rsa_share_bits(key) / 8);
    fixed_int_wipe(&candidate);
    fixed_int_wipe(&substitute);

    mp_limb_t valid = t_rsa_share_is_valid(&healing->sharing, healing->target, buffer_span(share));
    valid &= plausible;
    DECLASSIFY(&valid, sizeof(valid));
    return valid != 0;
}
