/* The parts of the kernels that do not depend on how digits are laid out in vectors. */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include "crypto/modexp/ladder.h"

#include <string.h>

#define LIMBS_MAX (4096 / 64)
/* Room above the widest modulus, for R and for the scaled modulus. */
#define EXTRA_LIMBS 4
#define LONG_LIMBS (2 * LIMBS_MAX + EXTRA_LIMBS)
#define DIVISION_SCRATCH_LIMBS (LONG_LIMBS + 2 * LIMBS_MAX + 2)

void digits_set(struct digits digits, const mp_limb_t *limbs, mp_size_t count)
{
    for (size_t i = 0; i < digits.count; i++) {
        size_t limb = i * digits.bits / 64;
        unsigned shift = i * digits.bits % 64;
        uint64_t low = limb < (size_t)count ? limbs[limb] >> shift : 0;
        uint64_t high = limb + 1 < (size_t)count ? limbs[limb + 1] << 1 << (63 - shift) : 0;
        digits.at[i * digits.stride] = (low | high) & ((UINT64_C(1) << digits.bits) - 1);
    }
}

void digits_set_scaled_modulus(struct digits digits, const struct fixed_int *modulus,
                               unsigned zeros)
{
    const mp_size_t limbs = modulus->limbs;
    const mp_limb_t minus_inverse = -fixed_int_invert_limb(modulus->limb[0]);
    const size_t bits = (size_t)zeros * digits.bits;
    mp_limb_t scaled[LIMBS_MAX + EXTRA_LIMBS] = {1};
    for (size_t at = 0; at < bits; at += 64) {
        mp_limb_t *low = scaled + at / 64;
        mp_limb_t mask = bits - at < 64 ? ((mp_limb_t)1 << (bits - at)) - 1 : GMP_NUMB_MAX;
        low[limbs] = mpn_addmul_1(low, modulus->limb, limbs, *low * minus_inverse & mask);
    }
    digits_set(digits, scaled, limbs + EXTRA_LIMBS);
}

void digits_set_montgomery(struct digits digits, struct span value, const struct fixed_int *modulus)
{
    mp_limb_t shifted[LONG_LIMBS] = {0};
    mp_limb_t scratch[DIVISION_SCRATCH_LIMBS];
    struct fixed_int plain;
    size_t r_bits = digits.count * digits.bits;
    fixed_int_from_bytes(&plain, value.len > 8 ? (size_t)modulus->limbs * 64 : 64, value);
    mp_size_t top = (mp_size_t)(r_bits / 64) + plain.limbs;
    shifted[top] =
        mpn_mul_1(shifted + r_bits / 64, plain.limb, plain.limbs, (mp_limb_t)1 << r_bits % 64);
    mpn_sec_div_r(shifted, top + 1, modulus->limb, modulus->limbs, scratch);
    digits_set(digits, shifted, modulus->limbs);
}

void digits_reduce(struct digits digits, const struct fixed_int *modulus, struct fixed_int *result)
{
    mp_limb_t limbs[LIMBS_MAX + EXTRA_LIMBS + 1] = {0};
    mp_limb_t scratch[DIVISION_SCRATCH_LIMBS];
    uint64_t carry = 0;
    for (size_t i = 0; i < digits.count; i++) {
        uint64_t sum = digits.at[i * digits.stride] + carry;
        uint64_t kept = sum & ((UINT64_C(1) << digits.bits) - 1);
        unsigned shift = i * digits.bits % 64;
        carry = sum >> digits.bits;
        limbs[i * digits.bits / 64] |= kept << shift;
        limbs[i * digits.bits / 64 + 1] |= kept >> 1 >> (63 - shift);
    }
    mpn_sec_div_r(limbs, modulus->limbs + EXTRA_LIMBS, modulus->limb, modulus->limbs, scratch);
    result->limbs = modulus->limbs;
    mpn_copyi(result->limb, limbs, modulus->limbs);
    wipe(limbs, sizeof(limbs));
    wipe(scratch, sizeof(scratch));
}

/* WINDOW_BITS bits of a big-endian number, from bit `at` and `gap` apart. */
static long long window_at(struct span exponent, size_t at, size_t gap)
{
    long long window = 0;
    for (int bit = 0; bit < WINDOW_BITS && at / 8 < exponent.len; bit++, at += gap)
        window |= (exponent.data[exponent.len - 1 - at / 8] >> at % 8 & 1) << bit;
    return window;
}

AVX2 static vector windows_at(const struct ladder *ladder, size_t at, size_t gap)
{
    const struct span *exponents = ladder->exponents;
    return _mm256_setr_epi64x(window_at(exponents[0], at, gap), window_at(exponents[1], at, gap),
                              window_at(exponents[2], at, gap), window_at(exponents[3], at, gap));
}

/* Two short digits share an element of the table, which halves the cost of reading all of it. */
AVX2 static void store_entry(const struct ladder *ladder, size_t entry, const vector *x)
{
    vector *column = ladder->table;
    for (size_t i = 0; i < ladder->vectors; i++, column += WINDOW_ENTRIES) {
        column[entry] = x[i];
        if (!ladder->long_digits && i + 1 < ladder->vectors)
            column[entry] = _mm256_or_si256(column[entry], _mm256_slli_epi64(x[++i], 32));
    }
}

/* The windows are secret, so this reads every entry and keeps one by masks. */
AVX2 static void load_entry(const struct ladder *ladder, vector windows, vector *x)
{
    const vector *column = ladder->table;
    vector masks[WINDOW_ENTRIES];
    for (int entry = 0; entry < WINDOW_ENTRIES; entry++)
        masks[entry] = _mm256_cmpeq_epi64(windows, _mm256_set1_epi64x(entry));
    for (size_t i = 0; i < ladder->vectors; i++, column += WINDOW_ENTRIES) {
        vector kept = _mm256_setzero_si256();
#pragma GCC unroll 32
        for (size_t entry = 0; entry < WINDOW_ENTRIES; entry++)
            kept = _mm256_or_si256(kept, _mm256_and_si256(column[entry], masks[entry]));
        x[i] = kept;
        if (!ladder->long_digits && i + 1 < ladder->vectors) {
            x[i] = _mm256_and_si256(kept, _mm256_set1_epi64x(UINT32_MAX));
            x[++i] = _mm256_srli_epi64(kept, 32);
        }
    }
    wipe(masks, sizeof(masks));
}

/* It overwrites `spare`, which held the last secret entry. */
AVX2 static void leave_montgomery_form(const struct ladder *ladder, vector *x, vector *spare)
{
    memset(spare, 0, ladder->vectors * sizeof(*spare));
    spare[0] = ladder->plain_one;
    ladder->multiply(ladder->context, x, spare);
}

AVX2 void ladder_windows(const struct ladder *ladder, vector *x, vector *base)
{
    size_t bits = 1;
    for (size_t lane = 0; lane < AVX2_LANES; lane++)
        bits = 8 * ladder->exponents[lane].len > bits ? 8 * ladder->exponents[lane].len : bits;
    store_entry(ladder, 0, x);
    for (size_t entry = 1; entry < WINDOW_ENTRIES; entry++) {
        ladder->multiply(ladder->context, x, base);
        store_entry(ladder, entry, x);
    }
    size_t at = (bits - 1) / WINDOW_BITS * WINDOW_BITS;
    load_entry(ladder, windows_at(ladder, at, 1), x);
    while (at > 0) {
        at -= WINDOW_BITS;
        for (int i = 0; i < WINDOW_BITS; i++)
            ladder->square(ladder->context, x);
        load_entry(ladder, windows_at(ladder, at, 1), base);
        ladder->multiply(ladder->context, x, base);
    }
    leave_montgomery_form(ladder, x, base);
}

AVX2 static void ladder_comb(const struct ladder *ladder, vector *x, vector *teeth, size_t gap)
{
    store_entry(ladder, 0, x);
    for (size_t tooth = 0; tooth < COMB_TEETH; tooth++) {
        for (long long lower = 0; lower < 1 << tooth; lower++) {
            load_entry(ladder, _mm256_set1_epi64x(lower), x);
            ladder->multiply(ladder->context, x, teeth + tooth * ladder->vectors);
            store_entry(ladder, (size_t)(1 << tooth | lower), x);
        }
    }
    vector *factor = teeth;
    load_entry(ladder, _mm256_setzero_si256(), x);
    for (size_t at = gap; at-- > 0;) {
        ladder->square(ladder->context, x);
        load_entry(ladder, windows_at(ladder, at, gap), factor);
        ladder->multiply(ladder->context, x, factor);
    }
    leave_montgomery_form(ladder, x, factor);
}

AVX2 void ladder_raise(struct ladder *ladder, struct power *power, struct digits x, vector *bases)
{
    struct digits base = x;
    for (size_t lane = 0; lane < AVX2_LANES; lane++)
        ladder->exponents[lane] = power->exponent;
    ladder->plain_one = _mm256_setr_epi64x(1, 0, 0, 0);
    digits_set_montgomery(x, (struct span){(const uint8_t[]){1}, 1}, power->modulus);
    if (power->teeth != NULL) {
        for (size_t tooth = 0; tooth < COMB_TEETH; tooth++) {
            base.at = (digit *)(bases + tooth * ladder->vectors);
            digits_set_montgomery(base, power->teeth[tooth], power->modulus);
        }
        ladder_comb(ladder, (vector *)x.at, bases, power->gap);
    } else {
        base.at = (digit *)bases;
        digits_set_montgomery(base, power->base, power->modulus);
        ladder_windows(ladder, (vector *)x.at, bases);
    }
    digits_reduce(x, power->modulus, &power->result);
}

#endif
