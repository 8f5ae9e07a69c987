#include "crypto/ecdsa/scalar.h"

#include "crypto/fixed_int.h"
#include "crypto/lagrange.h"
#include "crypto/random.h"

#include <string.h>

void get_scalar(struct reader *in, const struct curve *curve, struct scalar *x)
{
    struct span bytes = get_span(in, curve->len);
    if (!in->failed) {
        limbs_load(x->limb, bytes.data, curve->len);
        reader_require(in, modular_is_reduced(&curve->order, x->limb));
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
    if (bytes != NULL)
        limbs_store(bytes, x->limb, curve->len);
}

/*
 * Reduces a value below 2^30 q, and overwrites it. Each q is less than 2^(bits - 31) below 2^bits,
 * so the bits above those are the quotient, or one less.
 */
static void fold(const struct curve *curve, struct scalar *x, mp_limb_t *value)
{
    const mp_limb_t *order = curve->order.limb;
    unsigned shift = curve->bits % 64;
    mp_size_t limbs = curve->limbs;
    mp_limb_t quotient = value[curve->bits / 64] >> shift;
    value[limbs] -= mpn_submul_1(value, order, limbs, quotient);
    mp_limb_t borrow = mpn_sub_n(value, value, order, limbs);
    (void)mpn_cnd_add_n(borrow ^ value[limbs], x->limb, value, order, limbs);
    wipe(value, (size_t)(limbs + 1) * sizeof(*value));
}

void scalar_reduce(const struct curve *curve, struct scalar *x, const uint8_t *bytes)
{
    mp_limb_t value[SCALAR_MAX_LIMBS + 1] = {0};
    limbs_load(value, bytes, curve->len);
    fold(curve, x, value);
}

void scalar_of_digest(const struct curve *curve, struct scalar *x, struct span digest)
{
    uint8_t bytes[SCALAR_MAX_LEN] = {0};
    size_t len = digest.len < curve->len ? digest.len : curve->len;
    mp_limb_t value[SCALAR_MAX_LIMBS + 1] = {0};
    if (len > 0)
        memcpy(bytes + curve->len - len, digest.data, len);
    limbs_load(value, bytes, curve->len);
    if (8 * len > curve->bits)
        (void)mpn_rshift(value, value, curve->limbs, (unsigned)(8 * len - curve->bits));
    fold(curve, x, value);
}

void scalar_add(const struct curve *curve, struct scalar *sum, const struct scalar *a,
                const struct scalar *b)
{
    modular_add(&curve->order, sum->limb, a->limb, b->limb);
}

void scalar_subtract(const struct curve *curve, struct scalar *difference, const struct scalar *a,
                     const struct scalar *b)
{
    modular_subtract(&curve->order, difference->limb, a->limb, b->limb);
}

void scalar_multiply(const struct curve *curve, struct scalar *product, const struct scalar *a,
                     const struct scalar *b)
{
    modular_product(&curve->order, product->limb, a->limb, b->limb);
    modular_to_montgomery(&curve->order, product->limb, product->limb);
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
            (void)mpn_sub_n(negated.limb, curve->order.limb, value, curve->limbs);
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
    return modular_is_zero(&curve->order, x->limb);
}

void scalar_invert_var(const struct curve *curve, struct scalar *inverse, const struct scalar *x)
{
    (void)limbs_invert_var(inverse->limb, x->limb, curve->order.limb, curve->limbs);
}

struct scalar scalar_ratio_var(const struct curve *curve, int64_t numerator, int64_t denominator)
{
    struct scalar x = {{1}};
    if (denominator != 1) {
        scalar_dot(curve, &x, &x, &denominator, 1);
        scalar_invert_var(curve, &x, &x);
    }
    scalar_dot(curve, &x, &x, &numerator, 1);
    return x;
}

struct scalar scalar_lagrange_var(const struct curve *curve, node_set set, unsigned index,
                                  unsigned at)
{
    struct lagrange weights;
    lagrange_at_var(&weights, set, at);
    return scalar_ratio_var(curve, weights.numerator[index], weights.denominator);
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
        limbs_load(x->limb, source->pool + source->left, curve->len);
    } while (!source->failed && !modular_is_reduced(&curve->order, x->limb));
}
