/* The processor's own generator, in a file of its own so that a simulator can replace it. */
#pragma once

#include <stddef.h>

/*
 * XORs RDRAND's output into random bytes, where the processor has it. Two clones of a running VM
 * may get the same bytes from their kernels, and this makes them differ.
 */
void cpu_random_mix(void *bytes, size_t len);
