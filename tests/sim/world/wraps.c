/* What the linker puts in the place of the library's own functions. */
#include "world/rng.h"

#include "crypto/identity.h"

#include <string.h>

bool __wrap_random_bytes(void *out, size_t len);
void __wrap_cpu_random_mix(void *bytes, size_t len);
bool __wrap_identity_verify(const struct id *pin, const struct id *hash,
                            const uint8_t signature[static SIGNATURE_LEN]);
bool __real_identity_verify(const struct id *pin, const struct id *hash,
                            const uint8_t signature[static SIGNATURE_LEN]);

bool __wrap_random_bytes(void *out, size_t len)
{
    rng_fill(out, len);
    return true;
}

void __wrap_cpu_random_mix(void *bytes, size_t len)
{
    (void)bytes;
    (void)len;
}

/* Every node checks the same few entries at every start, so good signatures are remembered. */
bool __wrap_identity_verify(const struct id *pin, const struct id *hash,
                            const uint8_t signature[static SIGNATURE_LEN])
{
    static struct verified {
        struct id pin;
        struct id hash;
        uint8_t signature[SIGNATURE_LEN];
    } good[256];
    struct verified asked = {.pin = *pin, .hash = *hash};
    memcpy(asked.signature, signature, SIGNATURE_LEN);
    struct verified *slot = &good[hash->bytes[0]];
    if (memcmp(slot, &asked, sizeof(asked)) == 0)
        return true;
    if (!__real_identity_verify(pin, hash, signature))
        return false;
    *slot = asked;
    return true;
}
