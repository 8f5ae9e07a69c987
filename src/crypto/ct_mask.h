/* Branch-free decisions. A mask is all ones for true and zero for false. */
#pragma once

#include <stddef.h>

typedef size_t mask;

/* Hides from the compiler that the value is a mask, which it could turn back into a branch. */
static inline mask mask_of_top_bit(size_t x)
{
    mask result = 0 - (x >> (8 * sizeof(x) - 1));
    __asm__("" : "+r"(result));
    return result;
}

static inline mask mask_zero(size_t x)
{
    return mask_of_top_bit(~x & (x - 1));
}

static inline mask mask_equal(size_t a, size_t b)
{
    return mask_zero(a ^ b);
}

/* For values below 2^63. */
static inline mask mask_less(size_t a, size_t b)
{
    return mask_of_top_bit(a - b);
}

static inline size_t mask_select(mask condition, size_t if_true, size_t if_false)
{
    return (condition & if_true) | (~condition & if_false);
}

/*
 * Marks where a value that depends on secrets becomes public. It does nothing, except in the build
 * that tests for constant time, where valgrind treats secrets as undefined memory.
 */
#ifdef HERMES_CONSTANT_TIME_TEST
#include <valgrind/memcheck.h>
#define DECLASSIFY(memory, len) ((void)VALGRIND_MAKE_MEM_DEFINED(memory, len))
#else
#define DECLASSIFY(memory, len) ((void)0)
#endif
