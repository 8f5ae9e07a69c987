/*
 * One power: a vector holds four neighbouring digits. A pass adds four rows of a product, row s
 * from a copy of the operand that is shifted by s digits, so that every access is aligned.
 *
 * It computes modulo a multiple M of the modulus that is -1 modulo 2^(2w). Each digit of
 * Montgomery's quotient is then just the low digit of its column, and the two lowest digits of M +
 * 1 are zero.
 */
#include "hermes/crypto/kernel.h"

#ifdef __x86_64__
#include "hermes/crypto/kernel_avx2.h"

#define ROWS 4
/* Vectors of a pass that go before the next quotient, to cover the wait for its columns. */
#define LEAD 4
#define VECTORS_MAX (DIGITS_MAX / 4)

/* Element e of shifted[v][s] is digit 4v + e - s. */
typedef vector shifted[ROWS];

struct single {
    shifted modulus[VECTORS_MAX + 1]; /* M + 1 */
    shifted operand[VECTORS_MAX + 1];
    vector columns[2 * VECTORS_MAX]; /* all zero between products */
};

/* Moves every element up by one place, and the top one round to the bottom. */
#define ROTATE(x, places)                                                                          \
    _mm256_permute4x64_epi64(x, (places) == 1 ? 0x93 : (places) == 2 ? 0x4e : 0x39)
/* The lowest elements from `low`, and the rest from `high`. */
#define JOIN(low, high, places) _mm256_blend_epi32(high, low, (1 << 2 * (places)) - 1)

AVX2_INLINE void shift_copies(shifted *copies, const vector *x, size_t vectors)
{
    vector below[ROWS] = {0};
    for (size_t v = 0; v <= vectors; v++) {
        const vector digits = v < vectors ? x[v] : _mm256_setzero_si256();
        const vector rotated[ROWS] = {digits, ROTATE(digits, 1), ROTATE(digits, 2),
                                      ROTATE(digits, 3)};
        copies[v][0] = digits;
        copies[v][1] = JOIN(below[1], rotated[1], 1);
        copies[v][2] = JOIN(below[2], rotated[2], 2);
        copies[v][3] = JOIN(below[3], rotated[3], 3);
        below[1] = rotated[1];
        below[2] = rotated[2];
        below[3] = rotated[3];
    }
}

AVX2_INLINE void spread(vector rows[static ROWS], const digit *digits)
{
#pragma GCC unroll 4
    for (size_t s = 0; s < ROWS; s++)
        rows[s] = _mm256_set1_epi64x((long long)digits[s]);
}

AVX2_INLINE void add_rows(vector *columns, shifted *copies, size_t count,
                          const vector rows[static ROWS])
{
#pragma GCC unroll 40
    for (size_t v = 0; v < count; v++) {
        vector sum = columns[v];
#pragma GCC unroll 4
        for (size_t s = 0; s < ROWS; s++)
            sum = multiply_add(sum, rows[s], copies[v][s]);
        columns[v] = sum;
    }
}

/* The four digits that clear one vector of columns. Returns the carry out of it. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the asm below claims to write the columns */
static inline uint64_t find_quotient(digit quotient[static ROWS], digit *columns,
                                     const digit *modulus, uint64_t carry, unsigned bits)
{
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    /* Through memory both ways: extracting and broadcasting in registers takes arithmetic ports. */
    __asm__("" : "+m"(*(digit(*)[ROWS])columns));
    uint64_t first = columns[0] + carry;
    uint64_t second = columns[1] + (first >> bits);
    uint64_t third = columns[2] + (first & mask) * modulus[2] + (second >> bits);
    uint64_t fourth =
        columns[3] + (first & mask) * modulus[3] + (second & mask) * modulus[2] + (third >> bits);
    quotient[0] = first & mask;
    quotient[1] = second & mask;
    quotient[2] = third & mask;
    quotient[3] = fourth & mask;
    __asm__("" : "+m"(*(digit(*)[ROWS])quotient));
    return fourth >> bits;
}

/* One step of carrying: every digit gives what exceeds w bits to the next. */
AVX2_INLINE vector carry_once(vector digits, vector *below, unsigned bits)
{
    vector excess = ROTATE(_mm256_srli_epi64(digits, (int)bits), 1);
    vector kept = _mm256_and_si256(digits, _mm256_set1_epi64x((1 << bits) - 1));
    vector sum = _mm256_add_epi64(kept, JOIN(*below, excess, 1));
    *below = excess;
    return sum;
}

/*
 * Montgomery's reduction of the columns into x. The next quotient is begun as soon as its columns
 * are complete, so that the rest of the pass runs beside it. Two steps of carrying leave digits of
 * at most 2^w + 2^10.
 */
AVX2_INLINE void reduce(struct single *single, vector *x, size_t vectors, unsigned bits)
{
    const digit *modulus = (const digit *)single->modulus;
    vector *columns = single->columns;
    vector rows[ROWS];
    digit quotient[ROWS];
    uint64_t carry = find_quotient(quotient, (digit *)columns, modulus, 0, bits);
    for (size_t done = 1; done <= vectors; done++) {
        spread(rows, quotient);
        columns[done - 1] = _mm256_setzero_si256();
        add_rows(columns + done, single->modulus + 1, LEAD, rows);
        if (done < vectors)
            carry = find_quotient(quotient, (digit *)&columns[done], modulus, carry, bits);
        add_rows(columns + done + LEAD, single->modulus + 1 + LEAD, vectors - LEAD, rows);
    }
    vector below[2] = {_mm256_setr_epi64x((long long)carry, 0, 0, 0), _mm256_setzero_si256()};
    columns[vectors] = _mm256_add_epi64(columns[vectors], below[0]);
    below[0] = below[1];
    for (size_t v = 0; v < vectors; v++) {
        x[v] = carry_once(carry_once(columns[vectors + v], &below[0], bits), &below[1], bits);
        columns[vectors + v] = _mm256_setzero_si256();
    }
}

AVX2_INLINE void multiply(struct single *single, vector *x, const vector *factor, size_t vectors,
                          unsigned bits)
{
    vector rows[ROWS];
    shift_copies(single->operand, x, vectors);
    for (size_t v = 0; v < vectors; v++) {
        spread(rows, (const digit *)&factor[v]);
        add_rows(single->columns + v, single->operand, vectors + 1, rows);
    }
    reduce(single, x, vectors, bits);
}

/*
 * Row i takes digit i once, the digits above it twice, and none below. Row s of a pass reaches the
 * diagonal 2s elements in, so only the first two vectors need those weights, as shifts.
 */
AVX2_INLINE void square(struct single *single, vector *x, size_t vectors, unsigned bits)
{
    const vector from_first = _mm256_setr_epi64x(0, 1, 1, 1);
    const vector from_third = _mm256_setr_epi64x(64, 64, 0, 1);
    vector rows[ROWS];
    shift_copies(single->operand, x, vectors);
    for (size_t v = 0; v < vectors; v++) {
        vector *columns = single->columns + 2 * v;
        shifted *copies = single->operand + v;
        spread(rows, (const digit *)&x[v]);
        const vector edge[ROWS] = {
            _mm256_add_epi64(rows[0], rows[0]), _mm256_add_epi64(rows[1], rows[1]),
            _mm256_sllv_epi64(rows[2], from_first), _mm256_sllv_epi64(rows[3], from_third)};
        const vector doubled[ROWS] = {edge[0], edge[1], _mm256_add_epi64(rows[2], rows[2]),
                                      _mm256_add_epi64(rows[3], rows[3])};
        columns[0] = multiply_add(columns[0], _mm256_sllv_epi64(rows[0], from_first), copies[0][0]);
        columns[0] = multiply_add(columns[0], _mm256_sllv_epi64(rows[1], from_third), copies[0][1]);
        add_rows(columns + 1, copies + 1, 1, edge);
        add_rows(columns + 2, copies + 2, vectors - v - 1, doubled);
    }
    reduce(single, x, vectors, bits);
}

/* With constant sizes the compiler unrolls the passes. */
#define DEFINE_WIDTH(width, vectors, bits)                                                         \
    AVX2 static void square_##width(void *single, vector *x)                                       \
    {                                                                                              \
        square(single, x, vectors, bits);                                                          \
    }                                                                                              \
    AVX2 static void multiply_##width(void *single, vector *x, const vector *factor)               \
    {                                                                                              \
        multiply(single, x, factor, vectors, bits);                                                \
    }                                                                                              \
    static const struct shape shape_##width = {vectors, bits, square_##width, multiply_##width}

struct shape {
    size_t vectors; /* for the modulus, 2w bits of scaling and 2 of room */
    unsigned bits;
    void (*square)(void *single, vector *x);
    void (*multiply)(void *single, vector *x, const vector *factor);
};

DEFINE_WIDTH(2048, 19, 28);
DEFINE_WIDTH(3072, 28, 28);
DEFINE_WIDTH(4096, 39, 27);

static struct digits digits_of(vector *number, const struct shape *shape)
{
    return (struct digits){(digit *)number, 1, 4 * shape->vectors, shape->bits};
}

AVX2 void kernel_single(struct power *power)
{
    mp_size_t limbs = power->modulus->limbs;
    const struct shape *shape = limbs == 32 ? &shape_2048 : limbs == 48 ? &shape_3072 : &shape_4096;
    struct single single = {0};
    vector table[LADDER_TABLE_VECTORS(VECTORS_MAX)];
    vector x[VECTORS_MAX];
    vector base[VECTORS_MAX];
    const struct ladder ladder = {
        shape->vectors,
        &single,
        shape->square,
        shape->multiply,
        {power->exponent, power->exponent, power->exponent, power->exponent},
        table,
        _mm256_setr_epi64x(1, 0, 0, 0)};
    digits_set_scaled_modulus(digits_of(x, shape), power->modulus, 2);
    shift_copies(single.modulus, x, shape->vectors);
    digits_set_montgomery(digits_of(x, shape), (struct span){(const uint8_t[]){1}, 1},
                          power->modulus);
    digits_set_montgomery(digits_of(base, shape), power->base, power->modulus);
    ladder_climb(&ladder, x, base);
    digits_reduce(digits_of(x, shape), power->modulus, &power->result);
    wipe(x, sizeof(x));
    wipe(single.operand, sizeof(single.operand));
}

#endif
