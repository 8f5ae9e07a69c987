/*
 * Valgrind has no AVX-512 IFMA, so it checks the same bodies with these five steps spelt out.
 * unit.modexp_trace checks the branches of the real build.
 */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include "crypto/modexp/ladder.h"

#define TARGET AVX2
#define CONCEAL(x) __asm__("" : "+m"(x))
#define LOW_52 ((UINT64_C(1) << 52) - 1)

typedef uint64_t pack __attribute__((vector_size(64), may_alias));

__attribute__((noinline)) static pack add_low(pack sum, pack a, pack b)
{
    return sum + (a * b & LOW_52);
}

__attribute__((noinline)) static pack add_high(pack sum, pack a, pack b)
{
    for (int e = 0; e < 8; e++)
        sum[e] +=
            (uint64_t)(__extension__(unsigned __int128)(a[e] & LOW_52) * (b[e] & LOW_52) >> 52);
    return sum;
}

__attribute__((noinline)) static pack moved_up(pack below, pack x)
{
    return (pack){below[7], x[0], x[1], x[2], x[3], x[4], x[5], x[6]};
}

__attribute__((noinline)) static pack moved_down(pack x, pack above)
{
    return (pack){x[1], x[2], x[3], x[4], x[5], x[6], x[7], above[0]};
}

__attribute__((noinline)) static uint8_t overflows(pack x)
{
    uint64_t bits = 0;
    for (int e = 0; e < 8; e++)
        bits |= (x[e] >> 52 & 1) << e;
    return (uint8_t)bits;
}

#include "crypto/modexp/ifma_impl.h"
#include "crypto/modexp/ifma_x8_impl.h"

#endif
