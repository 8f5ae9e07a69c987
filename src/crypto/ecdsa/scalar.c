#include "crypto/ecdsa/scalar.h"

#include "crypto/ct_mask.h"
#include "crypto/fixed_int.h"
#include "crypto/lagrange.h"
#include "crypto/random.h"

#include <endian.h>
#include <string.h>

static void load(const struct curve *curve, struct scalar *x, const uint8_t *bytes)
{
    size_t whole = curve->len / 8;
    for (size_t i = 0; i < whole; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes + curve->len - 8 * (i + 1), 8);
        x->limb[i] = be64toh(word);
    }
    x->limb[whole] = 0;
    for (size_t i = 0; i < curve->len % 8; i++)
        x->limb[whole] = x->limb[whole] << 8 | bytes[i];
}

/* The result may be public: it says nothing about a value that is accepted. */
static bool is_reduced(const struct curve *curve, const struct scalar *x)
{
    struct scalar difference;
    mp_limb_t borrow = mpn_sub_n(difference.limb, x->limb, curve->order, curve->limbs);
    wipe(&difference, sizeof(difference));
    DECLASSIFY(&borrow, sizeof(borrow));
    return borrow != 0;
}

void get_scalar(struct reader *in, const struct curve *curve, struct scalar *x)
{
    struct span bytes = get_span(in, curve->len);
    if (!in->failed) {
        load(curve, x, bytes.data);
        reader_require(in, is_reduced(curve, x));
    }
    if (in->failed)
        *x = (struct scalar){0};
}

bool scalar_decode(const struct curve *curve, struct scalar *x, struct span bytes)
{
    struct reader in = reader_of(bytes);
    get_scalar(&in, curve, x);
    return reader_done(&in);
}

void put_scalar(struct buffer *out, const struct curve *curve, const struct scalar *x)
{
    uint8_t *bytes = buffer_extend(out, curve->len);
    if (bytes == NULL)
        return;
    size_t whole = curve->len / 8;
    for (size_t i = 0; i < whole; i++) {
        uint64_t word = htobe64(x->limb[i]);
        memcpy(bytes + curve->len - 8 * (i + 1), &word, 8);
    }
    for (size_t i = 0; i < curve->len % 8; i++)
        bytes[curve->len % 8 - 1 - i] = (uint8_t)(x->limb[whole] >> (8 * i));
}

/* Overwrites the `count` limbs of `value`. */
static void take_remainder(const struct curve *curve, struct scalar *x, mp_limb_t *value,
                           mp_size_t count)
{
    mp_limb_t scratch[SCALAR_SCRATCH_LIMBS];
    mpn_sec_div_r(value, count, curve->order, curve->limbs, scratch);
    mpn_copyi(x->limb, value, curve->limbs);
    wipe(value, (size_t)count * sizeof(*value));
    wipe(scratch, sizeof(scratch));
}

void scalar_reduce(const struct curve *curve, struct scalar *x, const uint8_t *bytes)
{
    struct scalar value;
    load(curve, &value, bytes);
    take_remainder(curve, x, value.limb, curve->limbs);
}

void scalar_of_digest(const struct curve *curve, struct scalar *x, struct span digest)
{
    uint8_t bytes[SCALAR_MAX_LEN] = {0};
    size_t len = digest.len < curve->len ? digest.len : curve->len;
    struct scalar value;
    if (len > 0)
        memcpy(bytes + curve->len - len, digest.data, len);
    load(curve, &value, bytes);
    if (8 * len > curve->bits)
        (void)mpn_rshift(value.limb, value.limb, curve->limbs, (unsigned)(8 * len - curve->bits));
    take_remainder(curve, x, value.limb, curve->limbs);
}

void scalar_add(const struct curve *curve, struct scalar *sum, const struct scalar *a,
                const struct scalar *b)
{
    mp_limb_t carry = mpn_add_n(sum->limb, a->limb, b->limb, curve->limbs);
    mp_limb_t borrow = mpn_sub_n(sum->limb, sum->limb, curve->order, curve->limbs);
    (void)mpn_cnd_add_n(borrow ^ carry, sum->limb, sum->limb, curve->order, curve->limbs);
}

void scalar_subtract(const struct curve *curve, struct scalar *difference, const struct scalar *a,
                     const struct scalar *b)
{
    mp_limb_t borrow = mpn_sub_n(difference->limb, a->limb, b->limb, curve->limbs);
    (void)mpn_cnd_add_n(borrow, difference->limb, difference->limb, curve->order, curve->limbs);
}

void scalar_multiply(const struct curve *curve, struct scalar *product, const struct scalar *a,
                     const struct scalar *b)
{
    mp_limb_t full[2 * SCALAR_MAX_LIMBS];
    mp_limb_t scratch[SCALAR_SCRATCH_LIMBS];
    mpn_sec_mul(full, a->limb, curve->limbs, b->limb, curve->limbs, scratch);
    take_remainder(curve, product, full, 2 * curve->limbs);
}

/*
 * Reduces a value below 2^30 q, and overwrites it. Each q is less than 2^(bits - 31) below 2^bits,
 * so the bits above those are the quotient, or one less.
 */
static void fold(const struct curve *curve, struct scalar *x, mp_limb_t *value)
{
    unsigned shift = curve->bits % 64;
    mp_size_t limbs = curve->limbs;
    mp_limb_t quotient = value[curve->bits / 64] >> shift;
    value[limbs] -= mpn_submul_1(value, curve->order, limbs, quotient);
    mp_limb_t borrow = mpn_sub_n(value, value, curve->order, limbs);
    (void)mpn_cnd_add_n(borrow ^ value[limbs], x->limb, value, curve->order, limbs);
    wipe(value, (size_t)(limbs + 1) * sizeof(*value));
}

/* A negative weight takes q - value, so that the sum stays positive. */
void scalar_dot(const struct curve *curve, struct scalar *sum, const struct scalar *values,
                const int64_t *weights, size_t count)
{
    mp_limb_t total[SCALAR_MAX_LIMBS + 1] = {0};
    struct scalar negated;
    for (size_t i = 0; i < count; i++) {
        const mp_limb_t *value = values[i].limb;
        if (weights[i] < 0) {
            (void)mpn_sub_n(negated.limb, curve->order, value, curve->limbs);
            value = negated.limb;
        }
        mp_limb_t size = (mp_limb_t)(weights[i] < 0 ? -weights[i] : weights[i]);
        total[curve->limbs] += mpn_addmul_1(total, value, curve->limbs, size);
    }
    wipe(&negated, sizeof(negated));
    fold(curve, sum, total);
}

void scalar_evaluate(const struct curve *curve, struct scalar *value,
                     const struct scalar *coefficients, unsigned count, unsigned index)
{
    int64_t powers[MAX_NODES] = {1};
    for (unsigned m = 1; m < count; m++)
        powers[m] = powers[m - 1] * index;
    scalar_dot(curve, value, coefficients, powers, count);
}

bool scalar_is_zero(const struct curve *curve, const struct scalar *x)
{
    mp_limb_t any = 0;
    for (mp_size_t i = 0; i < curve->limbs; i++)
        any |= x->limb[i];
    mask zero = mask_zero(any);
    DECLASSIFY(&zero, sizeof(zero));
    return zero != 0;
}

void scalar_invert_var(const struct curve *curve, struct scalar *inverse, const struct scalar *x)
{
    (void)limbs_invert_var(inverse->limb, x->limb, curve->order, curve->limbs);
}

struct scalar scalar_lagrange_var(const struct curve *curve, node_set set, unsigned index,
                                  unsigned at)
{
    struct lagrange weights;
    struct scalar x = {{1}};
    lagrange_at_var(&weights, set, at);
    scalar_dot(curve, &x, &x, &weights.denominator, 1);
    scalar_invert_var(curve, &x, &x);
    scalar_dot(curve, &x, &x, &weights.numerator[index], 1);
    return x;
}

void scalar_draw(struct scalar_source *source, const struct curve *curve, struct scalar *x)
{
    do {
        if (source->left < curve->len) {
            source->failed |= !random_bytes(source->pool, sizeof(source->pool));
            source->left = sizeof(source->pool);
        }
        source->left -= curve->len;
        source->pool[source->left] &= (uint8_t)(0xff >> (8 * curve->len - curve->bits));
        load(curve, x, source->pool + source->left);
    } while (!source->failed && !is_reduced(curve, x));
}

bool scalar_interpolate(const struct curve *curve, struct scalar *secret, node_set set,
                        const struct span values[static NODE_SLOTS])
{
    struct scalar term;
    bool ok = true;
    *secret = (struct scalar){0};
    FOR_EACH_NODE (i, set) {
        struct scalar weight = scalar_lagrange_var(curve, set, i, 0);
        ok = scalar_decode(curve, &term, values[i]) && ok;
        scalar_multiply(curve, &term, &term, &weight);
        scalar_add(curve, secret, secret, &term);
    }
    wipe(&term, sizeof(term));
    return ok;
}
