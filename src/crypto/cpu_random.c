#include "crypto/cpu_random.h"

#ifdef __x86_64__

#include "base/wipe.h"

#include <cpuid.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Intel's advice for an instruction that fails when it is asked too often. */
#define TRIES 10

static bool has_rdrand;

/* Once, since a hypervisor takes microseconds to answer. */
static void ask_processor(void)
{
    unsigned registers[4];
    has_rdrand = __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]) &&
                 (registers[2] & bit_RDRND) != 0;
}

__attribute__((target("rdrnd"))) void cpu_random_mix(void *bytes, size_t len)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned long long word = 0;
    (void)pthread_once(&once, ask_processor);
    for (size_t i = 0; has_rdrand && i < len; i++) {
        for (int tries = 0; i % sizeof(word) == 0 && tries < TRIES && !_rdrand64_step(&word);)
            tries++;
        ((uint8_t *)bytes)[i] ^= (uint8_t)(word >> 8 * (i % sizeof(word)));
    }
    wipe(&word, sizeof(word));
}

#else

void cpu_random_mix(void *bytes, size_t len)
{
    (void)bytes;
    (void)len;
}

#endif
