/* Ed25519 keys. */
#include "world/actors.h"
#include "world/rng.h"

#include <openssl/evp.h>

static EVP_PKEY *generate(void)
{
    uint8_t seed[ED25519_LEN];
    rng_fill(seed, sizeof(seed));
    return EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, sizeof(seed));
}

const struct sim_family sim_family_ed25519 = {
    .generate = generate, .operation = OPERATION_SIGN_ED25519, .group = GROUP_ED25519};
