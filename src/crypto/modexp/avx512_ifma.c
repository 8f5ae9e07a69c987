/* One power or eight, with the 52-bit multipliers of AVX-512 IFMA. */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi2,avx512f,avx512ifma")))
#define CONCEAL(x) __asm__("" : "+v"(x))

typedef uint64_t pack __attribute__((vector_size(64), may_alias));

TARGET static inline pack add_low(pack sum, pack a, pack b)
{
    return (pack)_mm512_madd52lo_epu64((__m512i)sum, (__m512i)a, (__m512i)b);
}

TARGET static inline pack add_high(pack sum, pack a, pack b)
{
    return (pack)_mm512_madd52hi_epu64((__m512i)sum, (__m512i)a, (__m512i)b);
}

TARGET static inline pack moved_up(pack below, pack x)
{
    return (pack)_mm512_alignr_epi64((__m512i)x, (__m512i)below, 7);
}

TARGET static inline pack moved_down(pack x, pack above)
{
    return (pack)_mm512_alignr_epi64((__m512i)above, (__m512i)x, 1);
}

TARGET static inline uint8_t overflows(pack x)
{
    return _mm512_test_epi64_mask((__m512i)x, _mm512_set1_epi64(1LL << 52));
}

#include "crypto/modexp/ifma_impl.h"
#include "crypto/modexp/ifma_x8_impl.h"

#endif
