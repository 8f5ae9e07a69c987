/*
 * Powers of g by Lim and Lee's comb. An exponent is cut into TEETH pieces of `gap` bits, and
 * table[teeth] is the product of g^(2^(j gap)) over the bits j of `teeth`. The table is public and
 * takes five sixths of the squarings, so all the commitments of a polynomial share that work.
 */
#include "hermes/base/heap.h"
#include "hermes/crypto/mask.h"
#include "hermes/crypto/rsa_secret.h"

#define TEETH 6
#define ROWS (1 << TEETH)

/* Residues are in Montgomery form with R = 2^(64 limbs), and below R but not always below n. */
struct comb {
    mp_size_t limbs;
    size_t gap;
    mp_limb_t minus_inverse; /* -1/n mod 2^64 */
    struct wide n;
    struct wide power;
    struct wide factor;
    mp_limb_t product[2 * WIDE_MAX_LIMBS];
    mp_limb_t *scratch;
    mp_limb_t table[];
};

static mp_limb_t *row(struct comb *comb, unsigned teeth)
{
    return comb->table + teeth * (size_t)comb->limbs;
}

/* result = product / R. Each step clears one low limb, whose place then keeps that step's carry. */
static void reduce(struct comb *comb, mp_limb_t *result)
{
    mp_size_t limbs = comb->limbs;
    mp_limb_t *low = comb->product;
    for (mp_size_t i = 0; i < limbs; i++)
        low[i] = mpn_addmul_1(low + i, comb->n.limb, limbs, low[i] * comb->minus_inverse);
    mp_limb_t carry = mpn_add_n(result, low + limbs, low, limbs);
    (void)mpn_cnd_sub_n(carry, result, result, comb->n.limb, limbs);
}

static void multiply(struct comb *comb, mp_limb_t *result, const mp_limb_t *a, const mp_limb_t *b)
{
    mpn_sec_mul(comb->product, a, comb->limbs, b, comb->limbs, comb->scratch);
    reduce(comb, result);
}

static void square(struct comb *comb, mp_limb_t *value)
{
    mpn_sec_sqr(comb->product, value, comb->limbs, comb->scratch);
    reduce(comb, value);
}

static void to_montgomery(struct comb *comb, mp_limb_t *result, const struct wide *value)
{
    mpn_zero(comb->product, comb->limbs);
    mpn_copyi(comb->product + comb->limbs, value->limb, comb->limbs);
    mpn_sec_div_r(comb->product, 2 * comb->limbs, comb->n.limb, comb->limbs, comb->scratch);
    mpn_copyi(result, comb->product, comb->limbs);
}

static void set_factor_to_one(struct comb *comb)
{
    wide_init(&comb->factor, (size_t)comb->limbs * 64);
    comb->factor.limb[0] = 1;
}

static bool fill_table(struct comb *comb, const struct rsa_key *key)
{
    if (!rsa_to_wide(key, key->n, key->width, &comb->n) ||
        !rsa_to_wide(key, key->g, key->width, &comb->factor))
        return false;
    comb->minus_inverse = -wide_invert_limb(comb->n.limb[0]);
    to_montgomery(comb, row(comb, 1), &comb->factor);
    set_factor_to_one(comb);
    to_montgomery(comb, row(comb, 0), &comb->factor);
    for (unsigned tooth = 2; tooth < ROWS; tooth *= 2) {
        mpn_copyi(row(comb, tooth), row(comb, tooth / 2), comb->limbs);
        for (size_t i = 0; i < comb->gap; i++)
            square(comb, row(comb, tooth));
        for (unsigned lower = 1; lower < tooth; lower++)
            multiply(comb, row(comb, tooth + lower), row(comb, tooth), row(comb, lower));
    }
    return true;
}

static mp_size_t teeth_at(const struct comb *comb, const struct wide *exponent, size_t bits,
                          size_t column)
{
    mp_limb_t teeth = 0;
    for (size_t tooth = 0, at = column; at < bits; tooth++, at += comb->gap)
        teeth |= (exponent->limb[at / 64] >> (at % 64) & 1) << tooth;
    return (mp_size_t)teeth;
}

/* The teeth are secret, so every lookup reads the whole table. */
static void raise_base(struct comb *comb, const struct wide *exponent, size_t bits)
{
    mp_limb_t *power = comb->power.limb;
    comb->power.limbs = comb->limbs;
    mpn_copyi(power, row(comb, 0), comb->limbs);
    for (size_t column = comb->gap; column-- > 0;) {
        square(comb, power);
        mpn_sec_tabselect(comb->factor.limb, comb->table, comb->limbs, ROWS,
                          teeth_at(comb, exponent, bits, column));
        multiply(comb, power, power, comb->factor.limb);
    }
    /* Dividing by R leaves less than 1 + n, and a unit is not n. */
    set_factor_to_one(comb);
    multiply(comb, power, power, comb->factor.limb);
}

bool put_commitments(struct buffer *out, const struct rsa_key *key, const struct wide *exponents,
                     unsigned count, size_t bits)
{
    mp_size_t limbs = (mp_size_t)(key->width / 64);
    mp_size_t scratch_limbs = mpn_sec_mul_itch(limbs, limbs) + mpn_sec_sqr_itch(limbs) +
                              mpn_sec_div_r_itch(2 * limbs, limbs);
    size_t size = sizeof(struct comb) + (size_t)(ROWS * limbs + scratch_limbs) * sizeof(mp_limb_t);
    struct comb *comb = heap_take(size);
    if (comb == NULL)
        return false;
    comb->limbs = limbs;
    comb->gap = (bits + TEETH - 1) / TEETH;
    comb->scratch = row(comb, ROWS);
    bool ok = fill_table(comb, key);
    for (unsigned i = 0; ok && i < count; i++) {
        raise_base(comb, &exponents[i], bits);
        DECLASSIFY(&comb->power, sizeof(comb->power));
        put_wide(out, &comb->power, key->len);
    }
    wipe(comb, size);
    heap_release(comb);
    return ok && !out->failed;
}
