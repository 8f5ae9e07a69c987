/* The choice of kernel. docs/performance.md, "Kernels", has the timings behind it. */
#include "crypto/modexp/modexp.h"

#ifdef __x86_64__
#include "crypto/modexp/ladder.h"

enum modexp_kernel modexp_first_kernel(size_t width)
{
    if ((width != 2048 && width != 3072 && width != 4096) || !__builtin_cpu_supports("avx2"))
        return MODEXP_NONE;
    if (!__builtin_cpu_supports("avx512f"))
        return MODEXP_AVX2;
    bool has_ifma = __builtin_cpu_supports("avx512ifma") && __builtin_cpu_supports("bmi2");
    return has_ifma ? MODEXP_AVX512_IFMA : MODEXP_AVX512;
}

/*
 * Eight lanes take as long as 4.1 to 4.6 single powers on Intel, whose multipliers share their
 * ports with the single kernel's shuffles. Elsewhere only the multiplications count, and they equal
 * those of 6.5 single powers. Four lanes of AVX2 take longer than three single powers. On Intel,
 * AVX2 beats OpenSSL only with four powers of 2048 bits.
 */
enum modexp_kernel modexp_choose(size_t width, unsigned count)
{
    enum modexp_kernel first = modexp_first_kernel(width);
    bool is_intel = __builtin_cpu_is("intel");
    if (first == MODEXP_AVX512_IFMA && count >= (is_intel ? 5 : 7))
        return MODEXP_AVX512_IFMA_X8;
    if (first != MODEXP_AVX2)
        return first;
    if (count >= AVX2_LANES && (!is_intel || width == 2048))
        return MODEXP_AVX2_X4;
    return is_intel ? MODEXP_NONE : MODEXP_AVX2;
}

void modexp_raise(enum modexp_kernel kernel, struct power *powers, unsigned count)
{
    if (kernel == MODEXP_AVX512_IFMA)
        modexp_avx512_ifma(powers);
    else if (kernel == MODEXP_AVX512_IFMA_X8)
        modexp_avx512_ifma_x8(powers, count);
    else if (kernel == MODEXP_AVX512)
        modexp_avx512(powers);
    else if (kernel == MODEXP_AVX2)
        modexp_avx2(powers);
    else
        modexp_avx2_x4(powers, count);
}

#else

enum modexp_kernel modexp_first_kernel(size_t width)
{
    (void)width;
    return MODEXP_NONE;
}

enum modexp_kernel modexp_choose(size_t width, unsigned count)
{
    (void)count;
    return modexp_first_kernel(width);
}

void modexp_raise(enum modexp_kernel kernel, struct power *powers, unsigned count)
{
    (void)kernel, (void)powers, (void)count;
}

bool modexp_product_var(const struct fixed_int *modulus, const struct factor *factors, size_t count,
                        struct fixed_int *result)
{
    (void)modulus, (void)factors, (void)count, (void)result;
    return false;
}

#endif
