/* One power, eight digits at a time. */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL modexp_avx512
#define ROWS 8
#define ZEROS 6
#define TARGET __attribute__((target("avx2,avx512f")))

typedef uint64_t pack __attribute__((vector_size(64), may_alias));

TARGET static inline pack multiply_add_packs(pack sum, pack a, pack b)
{
    sum += (pack)_mm512_mul_epu32((__m512i)a, (__m512i)b);
    __asm__("" : "+v"(sum)); /* or the compiler reorders and spills the sums */
    return sum;
}

TARGET static inline pack shift_bits(pack x, pack counts)
{
    return (pack)_mm512_srlv_epi64((__m512i)x, (__m512i)counts);
}

#define SHIFT_DIGITS(below, x, s)                                                                  \
    (pack) _mm512_alignr_epi64((__m512i)(x), (__m512i)(below), 8 - (s))

#include "crypto/modexp/single_impl.h"

#endif
