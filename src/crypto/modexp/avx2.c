/* One power, four digits at a time. */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include "crypto/modexp/ladder.h"

#define KERNEL modexp_avx2
#define ROWS 4
#define ZEROS 2
#define TARGET AVX2

typedef uint64_t pack __attribute__((vector_size(32), may_alias));

AVX2_INLINE pack multiply_add_packs(pack sum, pack a, pack b)
{
    return (pack)multiply_add((vector)sum, (vector)a, (vector)b);
}

AVX2_INLINE pack shift_bits(pack x, pack counts)
{
    return (pack)_mm256_srlv_epi64((vector)x, (vector)counts);
}

/* The upper half of `below` and the lower half of x. */
#define BETWEEN(below, x) _mm256_permute2x128_si256((vector)(below), (vector)(x), 0x21)
#define SHIFT_DIGITS(below, x, s)                                                                  \
    (pack)((s) == 1   ? _mm256_alignr_epi8((vector)(x), BETWEEN(below, x), 8)                      \
           : (s) == 2 ? BETWEEN(below, x)                                                          \
                      : _mm256_alignr_epi8(BETWEEN(below, x), (vector)(below), 8))

#include "crypto/modexp/single_impl.h"

#endif
