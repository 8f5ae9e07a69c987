/*
 * Valgrind has no AVX-512, so it checks the same body with these three steps spelt out.
 * unit.modexp_trace checks the branches of the real build.
 */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include "crypto/modexp/ladder.h"

#define KERNEL modexp_avx512
#define ROWS 8
#define ZEROS 6
#define TARGET AVX2

typedef uint64_t pack __attribute__((vector_size(64), may_alias));

__attribute__((noinline)) static pack multiply_add_packs(pack sum, pack a, pack b)
{
    return sum + (a & UINT32_MAX) * (b & UINT32_MAX);
}

__attribute__((noinline)) static pack shift_bits(pack x, pack counts)
{
    for (int e = 0; e < ROWS; e++)
        x[e] = counts[e] < 64 ? x[e] >> counts[e] : 0;
    return x;
}

__attribute__((noinline)) static pack shift_digits(pack below, pack x, int places)
{
    pack moved = {0};
    for (int e = 0; e < ROWS; e++)
        moved[e] = e < places ? below[ROWS + e - places] : x[e - places];
    return moved;
}
#define SHIFT_DIGITS shift_digits

#include "crypto/modexp/single_impl.h"

#endif
