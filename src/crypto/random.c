#include "hermes/crypto/random.h"

#include "hermes/crypto/context.h"

#include <openssl/rand.h>

bool random_bytes(void *out, size_t len)
{
    return RAND_priv_bytes_ex(crypto_context(), out, len, 0) == 1;
}
