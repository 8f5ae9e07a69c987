/*
 * The body of the kernel for one power in digits of 52 bits. An IFMA instruction adds the low or
 * the high half of eight products of digits, and ignores what a digit has above its 52 bits.
 *
 * Overflow: a column sums 4 halves for each of at most 79 rows, and a carry, so it is below 2^61.
 *
 * The including file defines the attribute TARGET, the type `pack` of eight digits, and
 *   add_low(sum, a, b)    sum + (a b mod 2^52), in each element;
 *   add_high(sum, a, b)   sum + (a b >> 52), in each element;
 *   moved_up(below, x)    x moved up by one element, with the top one of `below` after it;
 *   moved_down(x, above)  x moved down by one element, with the lowest one of `above` after it;
 *   overflows(x)          bit 52 of each element, as a byte.
 */
#pragma once

#include "crypto/modexp/ladder.h"

#include <stdlib.h>
#include <string.h>

#define STEP static inline TARGET __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 10")
#define BITS 52
#define MASK ((UINT64_C(1) << BITS) - 1)
/* The modulus and 2 bits of room. */
#define DIGITS_FOR(width) (((width) + 2 + BITS - 1) / BITS)
#define PACKS_FOR(digits) (((digits) + 7) / 8)
#define PACKS_MAX PACKS_FOR(DIGITS_FOR(4096))

__extension__ typedef unsigned __int128 double_word;

struct modulus {
    pack from[3][PACKS_MAX]; /* from[s] starts at digit s */
    uint64_t minus_inverse;  /* modulo 2^52 */
};

STEP pack pack_after(const pack *x, size_t v, size_t packs)
{
    return v + 1 < packs ? x[v + 1] : (pack){0};
}

/*
 * After one step of carrying, a digit carries at most 1. It does so if it overflows, or if it is
 * all ones and receives a carry. An addition of two numbers with one bit for each digit carries by
 * the same rule, so one such addition finds every carry.
 */
STEP void carry_fully(pack *x, const pack *columns, size_t packs)
{
    double_word gives = 0;
    double_word may_give = 0;
    pack below = {0};
    UNROLLED
    for (size_t v = 0; v < packs; v++) {
        pack excess = columns[v] >> BITS;
        x[v] = (columns[v] & MASK) + moved_up(below, excess);
        below = excess;
        gives |= (double_word)overflows(x[v]) << 8 * v;
        may_give |= (double_word)overflows(x[v] + 1) << 8 * v;
    }
    const double_word carries = (gives + may_give) ^ gives ^ may_give;
    UNROLLED
    for (size_t v = 0; v < packs; v++) {
        pack given = ((pack){0} + (uint64_t)(carries >> 8 * v)) >> (pack){0, 1, 2, 3, 4, 5, 6, 7};
        x[v] = (x[v] + (given & 1)) & MASK;
    }
}

/*
 * Montgomery's product, a row at a time. At step i, `sum` starts at column i, and has the factor's
 * rows up to i but the quotient's only up to i - 2. The scalar unit adds row i - 1 to that one
 * column, so that the next digit of the quotient does not wait for the vectors.
 */
STEP void multiply(const struct modulus *modulus, pack *x, const digit *factor, size_t digits)
{
    const size_t packs = PACKS_FOR(digits);
    const uint64_t n0 = modulus->from[0][0][0];
    const uint64_t n1 = modulus->from[1][0][0];
    uint64_t quotient = 0;
    uint64_t carry = 0;
    pack sum[PACKS_MAX];
    pack row = (pack){0} + factor[0];
    UNROLLED
    for (size_t v = 0; v < packs; v++)
        sum[v] = add_low((pack){0}, x[v], row);
    for (size_t i = 0; i < digits; i++) {
        const pack next_row = (pack){0} + (i + 1 < digits ? factor[i + 1] : 0);
        const pack late = (pack){0} + quotient;
        const uint64_t column = sum[0][0] + carry + (n1 * quotient & MASK) +
                                (uint64_t)((double_word)(n0 << (64 - BITS)) * quotient >> 64);
        quotient = column * modulus->minus_inverse & MASK;
        carry = (column + MASK) >> BITS; /* the quotient rounds the column up */
        UNROLLED
        for (size_t v = 0; v < packs; v++) {
            pack terms = add_low(add_high((pack){0}, x[v], row), x[v], next_row);
            terms = add_low(add_high(terms, modulus->from[1][v], late), modulus->from[2][v], late);
            sum[v] = moved_down(sum[v], pack_after(sum, v, packs)) + terms;
        }
        row = next_row;
    }
    const pack last = (pack){0} + quotient;
    sum[0] += (pack){carry};
    UNROLLED
    for (size_t v = 0; v < packs; v++)
        sum[v] = add_low(add_high(sum[v], modulus->from[0][v], last), modulus->from[1][v], last);
    carry_fully(x, sum, packs);
}

struct shape {
    size_t digits;
    void (*square)(void *modulus, vector *x);
    void (*multiply)(void *modulus, vector *x, const vector *factor);
};

/* With a constant size the sum stays in registers. */
#define DEFINE_WIDTH(width)                                                                        \
    TARGET static void multiply_##width(void *modulus, vector *x, const vector *factor)            \
    {                                                                                              \
        multiply(modulus, (pack *)x, (const digit *)factor, DIGITS_FOR(width));                    \
    }                                                                                              \
    TARGET static void square_##width(void *modulus, vector *x)                                    \
    {                                                                                              \
        multiply_##width(modulus, x, x);                                                           \
    }                                                                                              \
    static const struct shape shape_##width = {DIGITS_FOR(width), square_##width, multiply_##width}

DEFINE_WIDTH(2048);
DEFINE_WIDTH(3072);
DEFINE_WIDTH(4096);

static const struct shape *shape_of(const struct fixed_int *n)
{
    return n->limbs == 32 ? &shape_2048 : n->limbs == 48 ? &shape_3072 : &shape_4096;
}

static struct digits digits_of(pack *number, const struct shape *shape)
{
    return (struct digits){(digit *)number, 1, shape->digits, BITS};
}

STEP void set_modulus(struct modulus *modulus, const struct fixed_int *n, size_t packs)
{
    digits_set((struct digits){(digit *)modulus->from[0], 1, 8 * packs, BITS}, n->limb, n->limbs);
    for (size_t s = 1; s < COUNT_OF(modulus->from); s++) {
        const pack *lower = modulus->from[s - 1];
        for (size_t v = 0; v < packs; v++)
            modulus->from[s][v] = moved_down(lower[v], pack_after(lower, v, packs));
    }
    modulus->minus_inverse = -fixed_int_invert_limb(n->limb[0]) & MASK;
}

TARGET void modexp_avx512_ifma(struct power *power)
{
    const struct shape *shape = shape_of(power->modulus);
    const size_t packs = PACKS_FOR(shape->digits);
    struct modulus modulus = {0};
    vector table[WINDOW_ENTRIES * 2 * PACKS_MAX];
    pack x[PACKS_MAX] = {0};
    pack bases[COMB_TEETH * PACKS_MAX] = {0};
    struct ladder ladder = {2 * packs,       &modulus,       shape->square,
                            shape->multiply, .table = table, .long_digits = true};
    set_modulus(&modulus, power->modulus, packs);
    ladder_raise(&ladder, power, digits_of(x, shape), (vector *)bases);
    wipe(x, sizeof(x));
}

/* Bit f says whether factor f's exponent has bit `at`. */
static unsigned factors_at(const struct factor *factors, size_t count, size_t at)
{
    unsigned which = 0;
    for (size_t f = 0; f < count; f++) {
        struct span exponent = factors[f].exponent;
        if (at / 8 < exponent.len)
            which |= (unsigned)(exponent.data[exponent.len - 1 - at / 8] >> at % 8 & 1) << f;
    }
    return which;
}

/* On the heap, since the combiner may run on the 32 KiB stack of an OpenSSL job. */
struct workspace {
    struct modulus modulus;
    pack table[4][PACKS_MAX]; /* a plain 1, each base, and their product */
    pack x[PACKS_MAX];
};

/* The powers share their squarings. */
STEP void multiply_powers_var(struct workspace *room, const struct fixed_int *n,
                              const struct factor *factors, size_t count)
{
    const struct shape *shape = shape_of(n);
    vector *x = (vector *)room->x;
    size_t at = 0;
    set_modulus(&room->modulus, n, PACKS_FOR(shape->digits));
    room->table[0][0] = (pack){1};
    for (size_t f = 0; f < count; f++) {
        digits_set_montgomery(digits_of(room->table[1 + f], shape), factors[f].base, n);
        at = 8 * factors[f].exponent.len > at ? 8 * factors[f].exponent.len : at;
    }
    memcpy(room->table[3], room->table[1], sizeof(room->x));
    shape->multiply(&room->modulus, (vector *)room->table[3], (const vector *)room->table[2]);
    while (at > 0 && factors_at(factors, count, at - 1) == 0)
        at--;
    if (at == 0)
        digits_set_montgomery(digits_of(room->x, shape), (struct span){(const uint8_t[]){1}, 1}, n);
    else
        memcpy(x, room->table[factors_at(factors, count, --at)], sizeof(room->x));
    while (at-- > 0) {
        unsigned which = factors_at(factors, count, at);
        shape->square(&room->modulus, x);
        if (which != 0)
            shape->multiply(&room->modulus, x, (const vector *)room->table[which]);
    }
    shape->multiply(&room->modulus, x, (const vector *)room->table[0]);
}

TARGET bool modexp_product_var(const struct fixed_int *modulus, const struct factor *factors,
                               size_t count, struct fixed_int *result)
{
    struct workspace *room = aligned_alloc(sizeof(pack), sizeof(*room));
    if (room == NULL)
        return false;
    memset(room, 0, sizeof(*room));
    multiply_powers_var(room, modulus, factors, count);
    digits_reduce(digits_of(room->x, shape_of(modulus)), modulus, result);
    free(room);
    return true;
}
