/* Four powers at once: vector i holds digit i of four numbers, so this reads like scalar code. */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include "crypto/modexp/ladder.h"

/* Rows of the product for each pass over memory. The number of digits is a multiple of it. */
#define ROWS 5

struct lanes {
    size_t digits;
    vector bits;
    vector digit_mask;
    vector modulus[DIGITS_MAX]; /* M + 1, for a multiple M of the modulus that is -1 modulo 2^w */
    vector columns[2 * DIGITS_MAX]; /* all zero between products */
};

/* Adds x times ROWS digits to the columns. `open` has the sums of those not yet written. */
AVX2_INLINE void add_rows(vector *columns, const vector *x, size_t count,
                          const vector rows[static ROWS], vector open[static ROWS - 1])
{
#pragma GCC unroll 5
    for (const vector *end = x + count; x < end; x++, columns++) {
        vector factor = *x;
        __asm__("" : "+x"(factor)); /* or it is loaded again for each row */
        *columns = multiply_add(_mm256_add_epi64(open[0], *columns), factor, rows[0]);
        open[0] = multiply_add(open[1], factor, rows[1]);
        open[1] = multiply_add(open[2], factor, rows[2]);
        open[2] = multiply_add(open[3], factor, rows[3]);
        open[3] = _mm256_mul_epu32(factor, rows[4]);
    }
}

AVX2_INLINE void close_rows(vector *columns, const vector open[static ROWS - 1])
{
#pragma GCC unroll 4
    for (size_t i = 0; i < ROWS - 1; i++)
        columns[i] = _mm256_add_epi64(columns[i], open[i]);
}

/* The multiples of the modulus that clear the next ROWS columns. It carries out of them too. */
AVX2_INLINE void find_quotient(const struct lanes *lanes, vector *columns,
                               vector quotient[static ROWS], vector open[static ROWS - 1])
{
    const vector *modulus = lanes->modulus;
    vector carry = _mm256_setzero_si256();
#pragma GCC unroll 5
    for (size_t i = 0; i < ROWS; i++) {
        vector column = _mm256_add_epi64(columns[i], carry);
#pragma GCC unroll 4
        for (size_t row = 0; row < i; row++)
            column = multiply_add(column, quotient[row], modulus[i - row]);
        quotient[i] = _mm256_and_si256(column, lanes->digit_mask);
        carry = _mm256_srlv_epi64(column, lanes->bits);
        columns[i] = _mm256_setzero_si256();
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < ROWS - 1; i++) {
        open[i] = i == 0 ? carry : _mm256_setzero_si256();
#pragma GCC unroll 4
        for (size_t row = i + 1; row < ROWS; row++)
            open[i] = multiply_add(open[i], quotient[row], modulus[ROWS + i - row]);
    }
}

/*
 * Montgomery's reduction of the columns into x. Each quotient is a long chain of dependent steps,
 * so it is begun as soon as its columns are complete, and the rest of the pass runs beside it.
 */
AVX2 static void reduce(struct lanes *lanes, vector *x)
{
    const size_t digits = lanes->digits;
    vector *columns = lanes->columns;
    vector next[2 * ROWS - 1];
    find_quotient(lanes, columns, next, next + ROWS);
    for (size_t done = ROWS; done <= digits; done += ROWS) {
        const vector rows[ROWS] = {next[0], next[1], next[2], next[3], next[4]};
        vector open[ROWS - 1] = {next[5], next[6], next[7], next[8]};
        add_rows(columns + done, lanes->modulus + ROWS, ROWS, rows, open);
        if (done < digits)
            find_quotient(lanes, columns + done, next, next + ROWS);
        add_rows(columns + done + ROWS, lanes->modulus + 2 * ROWS, digits - 2 * ROWS, rows, open);
        close_rows(columns + done + digits - ROWS, open);
    }
    vector carry = _mm256_setzero_si256();
    for (size_t i = 0; i < digits; i++) {
        vector column = _mm256_add_epi64(columns[digits + i], carry);
        columns[digits + i] = _mm256_setzero_si256();
        x[i] = _mm256_and_si256(column, lanes->digit_mask);
        carry = _mm256_srlv_epi64(column, lanes->bits);
    }
}

AVX2 static void multiply(void *context, vector *x, const vector *factor)
{
    struct lanes *lanes = context;
    const size_t digits = lanes->digits;
    for (size_t i = 0; i < digits; i += ROWS) {
        const vector rows[ROWS] = {factor[i], factor[i + 1], factor[i + 2], factor[i + 3],
                                   factor[i + 4]};
        vector open[ROWS - 1] = {0};
        add_rows(lanes->columns + i, x, digits, rows, open);
        close_rows(lanes->columns + i + digits, open);
    }
    reduce(lanes, x);
}

/* Each product of two different digits is made once, with one of them doubled. */
AVX2 static void square(void *context, vector *x)
{
    struct lanes *lanes = context;
    const size_t digits = lanes->digits;
    for (size_t i = 0; i < digits; i += ROWS) {
        vector *columns = lanes->columns + 2 * i;
        vector rows[ROWS];
        vector open[ROWS - 1];
#pragma GCC unroll 5
        for (size_t row = 0; row < ROWS; row++)
            rows[row] = _mm256_add_epi64(x[i + row], x[i + row]);
#pragma GCC unroll 9
        for (size_t column = 0; column < 2 * ROWS - 1; column++) {
            vector sum = column < ROWS ? columns[column] : _mm256_setzero_si256();
#pragma GCC unroll 5
            for (size_t row = column < ROWS ? 0 : column - ROWS + 1; 2 * row <= column; row++)
                sum = multiply_add(sum, 2 * row < column ? rows[row] : x[i + row],
                                   x[i + column - row]);
            *(column < ROWS ? &columns[column] : &open[column - ROWS]) = sum;
        }
        add_rows(columns + ROWS, x + i + ROWS, digits - i - ROWS, rows, open);
        close_rows(columns + digits - i, open);
    }
    reduce(lanes, x);
}

static struct digits lane_of(vector *number, size_t lane, size_t count, unsigned bits)
{
    return (struct digits){(digit *)number + lane, AVX2_LANES, count, bits};
}

AVX2 void modexp_avx2_x4(struct power *powers, unsigned count)
{
    size_t width = (size_t)powers[0].modulus->limbs * 64;
    unsigned bits = width <= 3072 ? 28 : 27;
    size_t digits = ((width + bits + 2 + bits - 1) / bits + ROWS - 1) / ROWS * ROWS;
    struct lanes lanes = {.digits = digits,
                          .bits = _mm256_set1_epi64x(bits),
                          .digit_mask = _mm256_set1_epi64x((1 << bits) - 1)};
    vector table[LADDER_TABLE_VECTORS(DIGITS_MAX)];
    vector x[DIGITS_MAX];
    vector base[DIGITS_MAX];
    struct ladder ladder = {digits,   &lanes,         square,
                            multiply, .table = table, .plain_one = _mm256_set1_epi64x(1)};
    for (size_t lane = 0; lane < AVX2_LANES; lane++) {
        const struct power *power = &powers[lane < count ? lane : 0];
        ladder.exponents[lane] = power->exponent;
        digits_set_scaled_modulus(lane_of(lanes.modulus, lane, digits, bits), power->modulus, 1);
        digits_set_montgomery(lane_of(x, lane, digits, bits),
                              (struct span){(const uint8_t[]){1}, 1}, power->modulus);
        digits_set_montgomery(lane_of(base, lane, digits, bits), power->base, power->modulus);
    }
    ladder_windows(&ladder, x, base);
    for (size_t lane = 0; lane < count; lane++)
        digits_reduce(lane_of(x, lane, digits, bits), powers[lane].modulus, &powers[lane].result);
    wipe(x, sizeof(x));
}

#endif
