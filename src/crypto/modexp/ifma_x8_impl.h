/*
 * The body of the kernel for eight powers at once: pack i holds digit i of eight numbers. Nothing
 * moves between elements, so nearly every instruction is a multiplication. It has the digits of
 * ifma_impl.h, and needs the same definitions. It also needs CONCEAL(x), which hides a pack's value
 * from the compiler, so that a secret mask cannot become the mask of a load.
 *
 * Overflow: a column sums 4 halves for each of at most 80 rows, and a carry, so it is below 2^61.
 */
#pragma once

#include "crypto/modexp/ifma_impl.h"

/* Rows of a product for each pass over memory. They and their sums fill 20 of the 32 registers. */
#define ROWS 10
#define LANE_DIGITS_FOR(width) ((DIGITS_FOR(width) + ROWS - 1) / ROWS * ROWS)
#define LANE_DIGITS_MAX LANE_DIGITS_FOR(4096)
/* A window is half a byte. The table for five bits would take 160 KiB of the secret stack. */
#define NIBBLE_ENTRIES 16

struct lanes {
    size_t digits;
    pack minus_inverse;
    pack modulus[LANE_DIGITS_MAX];
    pack columns[2 * LANE_DIGITS_MAX]; /* all zero between products */
};

STEP void copy_rows(pack *to, const pack *from)
{
    UNROLLED
    for (size_t i = 0; i < ROWS; i++)
        to[i] = from[i];
}

/*
 * `open` has the sums of ROWS columns in a row, the lowest at index `at`. This adds `factor` times
 * the rows from `first` on, and returns the lowest sum. `next`, the column above, takes its place.
 */
STEP pack add_step(pack open[static ROWS], size_t at, pack factor, const pack *rows, size_t first,
                   pack next)
{
    const pack lowest = first == 0 ? add_low(open[at], factor, rows[0]) : open[at];
    open[at] = next;
    UNROLLED
    for (size_t row = first; row < ROWS; row++) {
        pack *low = &open[(at + row) % ROWS];
        pack *high = &open[(at + row + 1) % ROWS];
        *low = row > 0 ? add_low(*low, factor, rows[row]) : *low;
        *high = add_high(*high, factor, rows[row]);
    }
    return lowest;
}

/* Adds the rows times `count` digits of x to the columns, whose first ROWS sums are in `open`. */
STEP void add_rows(pack *columns, pack open[static ROWS], const pack rows[static ROWS],
                   const pack *x, size_t count)
{
    for (const pack *end = x + count; x < end; x += ROWS, columns += ROWS) {
        UNROLLED
        for (size_t at = 0; at < ROWS; at++)
            columns[at] = add_step(open, at, x[at], rows, 0, columns[at + ROWS]);
    }
    copy_rows(columns, open);
}

/*
 * Finds the multiples of the modulus that clear the columns in `open`, and adds them times its
 * lowest ROWS digits. Afterwards `open` has the columns `above`.
 */
STEP void find_quotient(const struct lanes *lanes, pack open[static ROWS], const pack *above,
                        pack quotient[static ROWS])
{
    UNROLLED
    for (size_t at = 0; at < ROWS; at++) {
        const pack digit_of_quotient = add_low((pack){0}, open[at], lanes->minus_inverse);
        const pack column = add_step(open, at, digit_of_quotient, lanes->modulus, 1, above[at]);
        /* The quotient rounds the column up. */
        open[(at + 1) % ROWS] +=
            add_high((column + MASK) >> BITS, digit_of_quotient, lanes->modulus[0]);
        quotient[at] = digit_of_quotient;
    }
}

/* Clearing a column here costs nothing, whereas the multipliers would wait for a memset. */
STEP pack take(pack *column)
{
    const pack sum = *column;
    pack zero = {0};
    CONCEAL(zero);
    *column = zero;
    return sum;
}

/* Montgomery's reduction of the columns into x. */
TARGET static void reduce_lanes(struct lanes *lanes, pack *x)
{
    const size_t digits = lanes->digits;
    for (pack *columns = lanes->columns; columns < lanes->columns + digits; columns += ROWS) {
        pack open[ROWS];
        pack quotient[ROWS];
        UNROLLED
        for (size_t at = 0; at < ROWS; at++)
            open[at] = take(&columns[at]);
        find_quotient(lanes, open, columns + ROWS, quotient);
        add_rows(columns + ROWS, open, quotient, lanes->modulus + ROWS, digits - ROWS);
    }
    pack carry = {0};
    UNROLLED
    for (size_t i = 0; i < digits; i++) {
        const pack column = take(&lanes->columns[digits + i]) + carry;
        x[i] = column & MASK;
        carry = column >> BITS;
    }
}

TARGET static void multiply_lanes(struct lanes *lanes, pack *x, const pack *factor)
{
    const size_t digits = lanes->digits;
    for (size_t i = 0; i < digits; i += ROWS) {
        pack open[ROWS];
        pack rows[ROWS];
        copy_rows(open, lanes->columns + i);
        copy_rows(rows, factor + i);
        add_rows(lanes->columns + i, open, rows, x, digits);
    }
    reduce_lanes(lanes, x);
}

/* Each product of two different digits is made once, and their sums are doubled. */
TARGET static void square_lanes(struct lanes *lanes, pack *x)
{
    const size_t digits = lanes->digits;
    for (size_t i = 0; i < digits; i += ROWS) {
        pack *columns = lanes->columns + 2 * i;
        pack open[ROWS];
        pack rows[ROWS];
        copy_rows(open, columns);
        copy_rows(rows, x + i);
        UNROLLED
        for (size_t at = 0; at < ROWS; at++)
            columns[at] = add_step(open, at, rows[at], rows, at + 1, columns[at + ROWS]);
        add_rows(columns + ROWS, open, rows, x + i + ROWS, digits - i - ROWS);
        UNROLLED
        for (size_t at = 0; at < ROWS; at++) {
            columns[2 * at] = add_low(columns[2 * at] << 1, rows[at], rows[at]);
            columns[2 * at + 1] = add_high(columns[2 * at + 1] << 1, rows[at], rows[at]);
        }
    }
    reduce_lanes(lanes, x);
}

/* Half a byte of each exponent, counted from the end. */
STEP pack nibbles_at(const struct power *powers, unsigned count, size_t at)
{
    pack nibbles = {0};
    for (unsigned lane = 0; lane < count; lane++) {
        const struct span exponent = powers[lane].exponent;
        if (at / 2 < exponent.len)
            nibbles[lane] = exponent.data[exponent.len - 1 - at / 2] >> at % 2 * 4 & 15;
    }
    return nibbles;
}

/* The nibbles are secret, so this reads every entry and keeps one by masks. */
STEP void load_lanes(const pack *table, pack nibbles, pack *x, size_t digits)
{
    pack masks[NIBBLE_ENTRIES];
#pragma GCC unroll 16
    for (size_t entry = 0; entry < NIBBLE_ENTRIES; entry++) {
        masks[entry] = -(((nibbles ^ entry) - 1) >> 63);
        CONCEAL(masks[entry]);
    }
    for (size_t i = 0; i < digits; i++, table += NIBBLE_ENTRIES) {
        pack kept = {0};
#pragma GCC unroll 16
        for (size_t entry = 0; entry < NIBBLE_ENTRIES; entry++)
            kept |= table[entry] & masks[entry];
        x[i] = kept;
    }
}

/* `x` starts as 1 and ends in plain form. `factor` starts as the base and ends without a secret. */
STEP void raise_lanes(struct lanes *lanes, const struct power *powers, unsigned count, pack *x,
                      pack *factor)
{
    const size_t digits = lanes->digits;
    pack table[LANE_DIGITS_MAX * NIBBLE_ENTRIES];
    size_t at = 1;
    for (unsigned lane = 0; lane < count; lane++)
        at = 2 * powers[lane].exponent.len > at ? 2 * powers[lane].exponent.len : at;
    for (size_t entry = 0; entry < NIBBLE_ENTRIES; entry++) {
        if (entry > 0)
            multiply_lanes(lanes, x, factor);
        for (size_t i = 0; i < digits; i++)
            table[i * NIBBLE_ENTRIES + entry] = x[i];
    }
    load_lanes(table, nibbles_at(powers, count, --at), x, digits);
    while (at-- > 0) {
        for (int i = 0; i < 4; i++)
            square_lanes(lanes, x);
        load_lanes(table, nibbles_at(powers, count, at), factor, digits);
        multiply_lanes(lanes, x, factor);
    }
    memset(factor, 0, digits * sizeof(*factor));
    factor[0] += 1;
    multiply_lanes(lanes, x, factor);
}

static struct digits lane_of(pack *number, unsigned lane, const struct lanes *lanes)
{
    return (struct digits){(digit *)number + lane, MODEXP_LANES_MAX, lanes->digits, BITS};
}

/* A lane without a power computes with zeros. */
TARGET void modexp_avx512_ifma_x8(struct power *powers, unsigned count)
{
    struct lanes lanes = {.digits = LANE_DIGITS_FOR((size_t)powers[0].modulus->limbs * 64)};
    pack x[LANE_DIGITS_MAX] = {0};
    pack base[LANE_DIGITS_MAX] = {0};
    for (unsigned lane = 0; lane < count; lane++) {
        const struct fixed_int *n = powers[lane].modulus;
        lanes.minus_inverse[lane] = -fixed_int_invert_limb(n->limb[0]);
        digits_set(lane_of(lanes.modulus, lane, &lanes), n->limb, n->limbs);
        digits_set_montgomery(lane_of(x, lane, &lanes), (struct span){(const uint8_t[]){1}, 1}, n);
        digits_set_montgomery(lane_of(base, lane, &lanes), powers[lane].base, n);
    }
    raise_lanes(&lanes, powers, count, x, base);
    for (unsigned lane = 0; lane < count; lane++)
        digits_reduce(lane_of(x, lane, &lanes), powers[lane].modulus, &powers[lane].result);
    wipe(x, sizeof(x));
}
