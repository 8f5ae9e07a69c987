#include "crypto/ed25519/edwards.h"

#include "base/wipe.h"
#include "crypto/ct_mask.h"
#include "crypto/fixed_int.h"

#include <sodium.h>
#include <stdatomic.h>
#include <string.h>

bool edwards_is_scalar(const uint8_t x[static ED25519_LEN])
{
    uint8_t wide[crypto_core_ed25519_NONREDUCEDSCALARBYTES] = {0};
    uint8_t reduced[ED25519_LEN];
    memcpy(wide, x, ED25519_LEN);
    crypto_core_ed25519_scalar_reduce(reduced, wide);
    int difference = sodium_memcmp(reduced, x, ED25519_LEN);
    DECLASSIFY(&difference, sizeof(difference));
    wipe(wide, sizeof(wide));
    wipe(reduced, sizeof(reduced));
    return difference == 0;
}

static void set_integer(uint8_t x[static ED25519_LEN], int64_t number)
{
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    memset(x, 0, ED25519_LEN);
    for (size_t i = 0; i < sizeof(size); i++)
        x[i] = (uint8_t)(size >> 8 * i);
    if (number < 0)
        crypto_core_ed25519_scalar_negate(x, x);
}

/* libsodium's inversion takes constant time, as long as two multiples of G. */
void edwards_ratio_var(uint8_t x[static ED25519_LEN], int64_t numerator, int64_t denominator)
{
    static const mp_limb_t q[] = {0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 0x1000000000000000};
    mp_limb_t limbs[COUNT_OF(q)] = {(mp_limb_t)denominator};
    uint8_t inverse[ED25519_LEN];
    set_integer(x, numerator);
    if (denominator == 1)
        return;
    (void)limbs_invert_var(limbs, limbs, q, COUNT_OF(q));
    for (size_t i = 0; i < ED25519_LEN; i++)
        inverse[i] = (uint8_t)(limbs[i / sizeof(*limbs)] >> 8 * (i % sizeof(*limbs)));
    crypto_core_ed25519_scalar_mul(x, x, inverse);
}

void edwards_multiply_add(uint8_t result[static ED25519_LEN], const uint8_t a[static ED25519_LEN],
                          const uint8_t b[static ED25519_LEN], const uint8_t c[static ED25519_LEN])
{
    uint8_t product[ED25519_LEN];
    crypto_core_ed25519_scalar_mul(product, a, b);
    crypto_core_ed25519_scalar_add(result, product, c);
    wipe(product, sizeof(product));
}

bool edwards_multiple(uint8_t point[static ED25519_LEN], const uint8_t x[static ED25519_LEN])
{
    int status = crypto_scalarmult_ed25519_base_noclamp(point, x);
    DECLASSIFY(&status, sizeof(status));
    DECLASSIFY(point, ED25519_LEN);
    return status == 0;
}

bool edwards_is_point_var(const uint8_t point[static ED25519_LEN])
{
    return crypto_core_ed25519_is_valid_point(point) == 1;
}

/* G plus the point of order 2 is (-x, -y), and y = 4/5 for G. */
bool edwards_checks_order(void)
{
    static atomic_bool has_passed;
    uint8_t mixed[ED25519_LEN];
    if (has_passed)
        return true;
    memset(mixed, 0x99, sizeof(mixed));
    mixed[0] = 0x95;
    has_passed = !edwards_is_point_var(mixed);
    return has_passed;
}

void edwards_add_trusted_var(struct edwards_sum *sum, const uint8_t point[static ED25519_LEN])
{
    if (sum->has_terms)
        sum->failed |= crypto_core_ed25519_add(sum->point, sum->point, point) != 0;
    else
        memcpy(sum->point, point, ED25519_LEN);
    sum->has_terms = true;
}

/* libsodium's multiplication makes the checks of edwards_is_point_var. Its addition makes none. */
void edwards_add_var(struct edwards_sum *sum, const uint8_t point[static ED25519_LEN],
                     const uint8_t *weight)
{
    uint8_t product[ED25519_LEN];
    if (sum->failed)
        return;
    sum->failed = weight != NULL ? crypto_scalarmult_ed25519_noclamp(product, weight, point) != 0
                                 : !edwards_is_point_var(point);
    if (!sum->failed)
        edwards_add_trusted_var(sum, weight != NULL ? product : point);
}

bool edwards_sum_is_point_var(const struct edwards_sum *sum)
{
    return !sum->failed && memcmp(sum->point, EDWARDS_EMPTY_SUM.point, ED25519_LEN) != 0;
}
