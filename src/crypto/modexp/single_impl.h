/*
 * The body of the kernel for one power, for any size of vector. A `pack` holds ROWS neighbouring
 * digits. A pass adds ROWS rows of a product, row s from a copy of the operand that is shifted by s
 * digits, so that every access is aligned.
 *
 * It computes modulo a multiple M of the modulus that is -1 modulo 2^(w ZEROS). Each digit of
 * Montgomery's quotient is then just the low digit of its column, and the lowest ZEROS digits of
 * M + 1 are zero.
 *
 * The including file defines the function name KERNEL, ROWS, ZEROS = ROWS - 2, the attribute
 * TARGET, the type `pack`, and
 *   multiply_add_packs(sum, a, b)  sum + a b, in each element;
 *   shift_bits(x, counts)          x >> counts, in each element, which is 0 from 64 on;
 *   SHIFT_DIGITS(below, x, s)      x moved up by s elements, with the top ones of `below` after it.
 */
#pragma once

#include "crypto/modexp/ladder.h"

#define STEP static inline TARGET __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 40")
/* So many packs of a pass come before the next quotient, which hides the latency of its columns. */
#define LEAD 4
#define PACKS_MAX (DIGITS_MAX / ROWS)

/* Element e of shifted[v][s] is digit ROWS v + e - s. */
typedef pack shifted[ROWS];

struct single {
    shifted modulus[PACKS_MAX + 1]; /* M + 1 */
    shifted operand[PACKS_MAX + 1];
    pack columns[2 * PACKS_MAX]; /* all zero between products */
};

STEP void shift_copies(shifted *copies, const pack *x, size_t packs, unsigned doublings)
{
    pack below = {0};
    for (size_t v = 0; v <= packs; v++) {
        const pack digits = v < packs ? x[v] << doublings : (pack){0};
        copies[v][0] = digits;
        copies[v][1] = SHIFT_DIGITS(below, digits, 1);
        copies[v][2] = SHIFT_DIGITS(below, digits, 2);
        copies[v][3] = SHIFT_DIGITS(below, digits, 3);
#if ROWS == 8
        copies[v][4] = SHIFT_DIGITS(below, digits, 4);
        copies[v][5] = SHIFT_DIGITS(below, digits, 5);
        copies[v][6] = SHIFT_DIGITS(below, digits, 6);
        copies[v][7] = SHIFT_DIGITS(below, digits, 7);
#endif
        below = digits;
    }
}

STEP void broadcast(pack rows[static ROWS], const digit *digits)
{
    UNROLLED
    for (size_t s = 0; s < ROWS; s++)
        rows[s] = (pack){0} + digits[s];
}

STEP void add_rows(pack *columns, shifted *copies, size_t count, const pack rows[static ROWS])
{
    UNROLLED
    for (size_t v = 0; v < count; v++) {
        pack sum = columns[v];
        UNROLLED
        for (size_t s = 0; s < ROWS; s++)
            sum = multiply_add_packs(sum, rows[s], copies[v][s]);
        columns[v] = sum;
    }
}

/* The digits that clear one pack of columns. Returns the carry out of it. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the asm below claims to write the columns */
STEP uint64_t find_quotient(digit quotient[static ROWS], digit *columns, const digit *modulus,
                            uint64_t carry, unsigned bits)
{
    /* Going through memory leaves the arithmetic ports free, unlike extracts and broadcasts. */
    __asm__("" : "+m"(*(digit(*)[ROWS])columns));
    UNROLLED
    for (size_t i = 0; i < ROWS; i++) {
        uint64_t column = columns[i];
        UNROLLED
        for (size_t row = 0; row + ZEROS <= i; row++)
            column += quotient[row] * modulus[i - row];
        column += carry;
        quotient[i] = column & ((UINT64_C(1) << bits) - 1);
        carry = column >> bits;
    }
    __asm__("" : "+m"(*(digit(*)[ROWS])quotient));
    return carry;
}

/* One step of carrying: every digit gives what exceeds w bits to the next. */
STEP pack carry_once(pack digits, pack *below, unsigned bits)
{
    pack excess = digits >> bits;
    pack sum = (digits & ((UINT64_C(1) << bits) - 1)) + SHIFT_DIGITS(*below, excess, 1);
    *below = excess;
    return sum;
}

/*
 * Montgomery's reduction of the columns into x. The next quotient is begun as soon as its columns
 * are complete, so that the rest of the pass runs beside it. Two steps of carrying leave digits of
 * at most 2^w + 2^10.
 */
STEP void reduce(struct single *single, pack *x, size_t packs, unsigned bits)
{
    const digit *modulus = (const digit *)single->modulus;
    pack *columns = single->columns;
    pack rows[ROWS];
    digit quotient[ROWS];
    uint64_t carry = find_quotient(quotient, (digit *)columns, modulus, 0, bits);
    for (size_t done = 1; done <= packs; done++) {
        broadcast(rows, quotient);
        columns[done - 1] = (pack){0};
        add_rows(columns + done, single->modulus + 1, LEAD, rows);
        if (done < packs)
            carry = find_quotient(quotient, (digit *)&columns[done], modulus, carry, bits);
        add_rows(columns + done + LEAD, single->modulus + 1 + LEAD, packs - LEAD, rows);
    }
    pack below[2] = {{0}, {0}};
    columns[packs] += (pack){carry};
    for (size_t v = 0; v < packs; v++) {
        x[v] = carry_once(carry_once(columns[packs + v], &below[0], bits), &below[1], bits);
        columns[packs + v] = (pack){0};
    }
}

STEP void multiply(struct single *single, pack *x, const pack *factor, size_t packs, unsigned bits)
{
    pack rows[ROWS];
    shift_copies(single->operand, x, packs, 0);
    for (size_t v = 0; v < packs; v++) {
        broadcast(rows, (const digit *)&factor[v]);
        add_rows(single->columns + v, single->operand, packs + 1, rows);
    }
    reduce(single, x, packs, bits);
}

/* Of doubled digits, drops those below `diagonal` and halves the one on it. */
STEP pack from_diagonal(pack doubled, size_t diagonal)
{
    static const uint64_t counts[] = {64, 64, 64, 64, 64, 64, 64, 1, 0, 0, 0, 0, 0, 0, 0};
    pack these;
    __builtin_memcpy(&these, counts + 7 - diagonal, sizeof(these));
    return shift_bits(doubled, these);
}

/*
 * Row i takes digit i once, the digits above it twice, and none below. Row s of a pass reaches the
 * diagonal 2s elements in, so only the first two packs need those weights.
 */
STEP void square(struct single *single, pack *x, size_t packs, unsigned bits)
{
    pack rows[ROWS];
    shift_copies(single->operand, x, packs, 1);
    for (size_t v = 0; v < packs; v++) {
        pack *columns = single->columns + 2 * v;
        shifted *copies = single->operand + v;
        broadcast(rows, (const digit *)&x[v]);
        pack sums[2] = {columns[0], columns[1]};
        UNROLLED
        for (size_t s = 0; s < ROWS; s++) {
            size_t at = 2 * s / ROWS;
            sums[at] =
                multiply_add_packs(sums[at], rows[s], from_diagonal(copies[at][s], 2 * s % ROWS));
            if (at == 0)
                sums[1] = multiply_add_packs(sums[1], rows[s], copies[1][s]);
        }
        columns[0] = sums[0];
        columns[1] = sums[1];
        add_rows(columns + 2, copies + 2, packs - v - 1, rows);
    }
    reduce(single, x, packs, bits);
}

struct shape {
    size_t packs;
    unsigned bits;
    void (*square)(void *single, vector *x);
    void (*multiply)(void *single, vector *x, const vector *factor);
};

/* The modulus, ZEROS digits of scaling and 2 bits of room. */
#define PACKS_FOR(width, bits) (((width) + ZEROS * (bits) + 2 + ROWS * (bits)-1) / (ROWS * (bits)))

/* With constant sizes the compiler unrolls the passes. */
#define DEFINE_WIDTH(width, bits)                                                                  \
    TARGET static void square_##width(void *single, vector *x)                                     \
    {                                                                                              \
        square(single, (pack *)x, PACKS_FOR(width, bits), bits);                                   \
    }                                                                                              \
    TARGET static void multiply_##width(void *single, vector *x, const vector *factor)             \
    {                                                                                              \
        multiply(single, (pack *)x, (const pack *)factor, PACKS_FOR(width, bits), bits);           \
    }                                                                                              \
    static const struct shape shape_##width = {PACKS_FOR(width, bits), bits, square_##width,       \
                                               multiply_##width}

DEFINE_WIDTH(2048, 28);
DEFINE_WIDTH(3072, 28);
DEFINE_WIDTH(4096, 27);

TARGET void KERNEL(struct power *power)
{
    mp_size_t limbs = power->modulus->limbs;
    const struct shape *shape = limbs == 32 ? &shape_2048 : limbs == 48 ? &shape_3072 : &shape_4096;
    struct single single = {0};
    vector table[LADDER_TABLE_VECTORS(DIGITS_MAX / 4)];
    pack x[PACKS_MAX];
    pack bases[COMB_TEETH * PACKS_MAX];
    const struct digits digits = {(digit *)x, 1, ROWS * shape->packs, shape->bits};
    struct ladder ladder = {digits.count / 4, &single, shape->square, shape->multiply,
                            .table = table};
    digits_set_scaled_modulus(digits, power->modulus, ZEROS);
    shift_copies(single.modulus, x, shape->packs, 0);
    ladder_raise(&ladder, power, digits, (vector *)bases);
    wipe(x, sizeof(x));
    wipe(single.operand, sizeof(single.operand));
}
