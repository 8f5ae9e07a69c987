/*
 * Powers of g by Lim and Lee's comb. An exponent is cut into COMB_TEETH pieces of `gap` bits. Tooth
 * j is g^(2^(j gap)), and table[teeth] is the product of the teeth whose bits are set in `teeth`.
 * It runs on a kernel if the processor has one for this width, and otherwise on GMP.
 */
#include "crypto/rsa/commit.h"

#include "base/secret/heap.h"
#include "crypto/ct_mask.h"
#include "crypto/rsa/partial.h"
#include "crypto/rsa/t_rsa.h"

#define ROWS (1 << COMB_TEETH)

/* Residues are in Montgomery form with R = 2^(64 limbs), and below R but not always below n. */
struct comb {
    mp_size_t limbs;
    size_t gap;
    mp_limb_t minus_inverse; /* -1/n mod 2^64 */
    const mp_limb_t *n;
    struct fixed_int power;
    struct fixed_int factor;
    mp_limb_t product[2 * FIXED_INT_MAX_LIMBS];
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
        low[i] = mpn_addmul_1(low + i, comb->n, limbs, low[i] * comb->minus_inverse);
    mp_limb_t carry = mpn_add_n(result, low + limbs, low, limbs);
    (void)mpn_cnd_sub_n(carry, result, result, comb->n, limbs);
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

static void to_montgomery(struct comb *comb, mp_limb_t *result, const struct fixed_int *value)
{
    mpn_zero(comb->product, comb->limbs);
    mpn_copyi(comb->product + comb->limbs, value->limb, comb->limbs);
    mpn_sec_div_r(comb->product, 2 * comb->limbs, comb->n, comb->limbs, comb->scratch);
    mpn_copyi(result, comb->product, comb->limbs);
}

static void set_factor_to_one(struct comb *comb)
{
    fixed_int_init(&comb->factor, (size_t)comb->limbs * 64);
    comb->factor.limb[0] = 1;
}

static size_t gap_of(const struct rsa_key *key)
{
    return (t_rsa_share_bits(key) + COMB_TEETH - 1) / COMB_TEETH;
}

static struct span tooth_of(const struct rsa_key *key, unsigned tooth)
{
    return (struct span){key->teeth->residues + tooth * key->len, key->len};
}

static bool compute_teeth(const struct rsa_key *key)
{
    BN_CTX *scratch = scratch_open();
    BIGNUM *step = scratch != NULL ? BN_CTX_get(scratch) : NULL;
    BIGNUM *power = step != NULL ? BN_CTX_get(scratch) : NULL;
    bool ok = power != NULL && BN_set_bit(step, (int)gap_of(key)) && BN_copy(power, key->g) != NULL;
    for (unsigned tooth = 0; ok && tooth < COMB_TEETH; tooth++)
        ok = (tooth == 0 || rsa_power_var(key, power, power, step, scratch)) &&
             BN_bn2binpad(power, key->teeth->residues + tooth * key->len, (int)key->len) >= 0;
    scratch_close(scratch);
    key->teeth->known = ok;
    return ok;
}

static void fill_table(struct comb *comb, const struct rsa_key *key)
{
    set_factor_to_one(comb);
    to_montgomery(comb, row(comb, 0), &comb->factor);
    for (unsigned tooth = 0; tooth < COMB_TEETH; tooth++) {
        fixed_int_from_bytes(&comb->factor, key->width, tooth_of(key, tooth));
        to_montgomery(comb, row(comb, 1U << tooth), &comb->factor);
        for (unsigned lower = 1; lower < 1U << tooth; lower++)
            multiply(comb, row(comb, 1U << tooth | lower), row(comb, 1U << tooth),
                     row(comb, lower));
    }
}

static mp_size_t teeth_at(const struct comb *comb, const struct fixed_int *exponent, size_t bits,
                          size_t column)
{
    mp_limb_t teeth = 0;
    for (size_t tooth = 0, at = column; at < bits; tooth++, at += comb->gap)
        teeth |= (exponent->limb[at / 64] >> (at % 64) & 1) << tooth;
    return (mp_size_t)teeth;
}

/* The teeth are secret, so every lookup reads the whole table. */
static void raise_base(struct comb *comb, const struct fixed_int *exponent, size_t bits)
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
    /* Dividing by R leaves at most n, and a power of g is not n, so the result is reduced. */
    set_factor_to_one(comb);
    multiply(comb, power, power, comb->factor.limb);
}

static bool comb_with_gmp(const struct rsa_key *key, const struct fixed_int *exponent, size_t bits,
                          struct fixed_int *result)
{
    mp_size_t limbs = key->modulus.limbs;
    mp_size_t scratch_limbs = mpn_sec_mul_itch(limbs, limbs) + mpn_sec_sqr_itch(limbs) +
                              mpn_sec_div_r_itch(2 * limbs, limbs);
    size_t size = sizeof(struct comb) + (size_t)(ROWS * limbs + scratch_limbs) * sizeof(mp_limb_t);
    struct comb *comb = heap_take(size);
    if (comb == NULL)
        return false;
    comb->limbs = limbs;
    comb->gap = gap_of(key);
    comb->n = key->modulus.limb;
    comb->minus_inverse = -fixed_int_invert_limb(comb->n[0]);
    comb->scratch = row(comb, ROWS);
    fill_table(comb, key);
    raise_base(comb, exponent, bits);
    *result = comb->power;
    wipe(comb, size);
    heap_release(comb);
    return true;
}

static bool comb_with_kernel(const struct rsa_key *key, const struct fixed_int *exponent,
                             size_t bits, struct fixed_int *result)
{
    struct span teeth[COMB_TEETH];
    struct buffer bytes = {0};
    for (unsigned tooth = 0; tooth < COMB_TEETH; tooth++)
        teeth[tooth] = tooth_of(key, tooth);
    put_fixed_int(&bytes, exponent, (bits + 7) / 8);
    if (bytes.failed)
        return false;
    struct power power = {.modulus = &key->modulus,
                          .exponent = buffer_span(&bytes),
                          .teeth = teeth,
                          .gap = gap_of(key)};
    modexp_raise(modexp_first_kernel(key->width), &power, 1);
    *result = power.result;
    buffer_free(&bytes);
    wipe_stack();
    return true;
}

bool put_commitments(struct buffer *out, const struct rsa_key *key,
                     const struct fixed_int *exponents, unsigned count, size_t bits)
{
    struct fixed_int power;
    bool has_kernel = modexp_first_kernel(key->width) != MODEXP_NONE;
    if (!key->teeth->known && !compute_teeth(key))
        return false;
    for (unsigned i = 0; i < count; i++) {
        if (!(has_kernel ? comb_with_kernel : comb_with_gmp)(key, &exponents[i], bits, &power))
            return false;
        DECLASSIFY(&power, sizeof(power));
        put_fixed_int(out, &power, key->len);
    }
    return !out->failed;
}

bool put_power_of_g(struct buffer *out, const struct rsa_key *key, struct span share)
{
    if (key->teeth->known) {
        struct fixed_int exponent;
        fixed_int_from_bytes(&exponent, t_rsa_share_bits(key), share);
        bool ok = put_commitments(out, key, &exponent, 1, t_rsa_share_bits(key));
        fixed_int_wipe(&exponent);
        return ok;
    }
    struct buffer g = {0};
    if (put_residue(&g, key, key->g))
        rsa_raise_all(&(struct partial){key, share, buffer_span(&g), out, false}, 1);
    bool ok = g.len > 0 && !out->failed;
    buffer_free(&g);
    return ok;
}
