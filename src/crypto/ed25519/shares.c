/*
 * From an OpenSSL Ed25519 key to shares, and back. OpenSSL's private key is a seed, whose hash
 * gives x. Shares restore x alone, so a rebuilt key is a public one that carries x as extra data:
 * it can be dealt again, but not written out.
 */
#include "crypto/feldman/sharing.h"

#include "crypto/ed25519/edwards.h"
#include "crypto/key_family.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>

static int scalar_slot = -1;

/* NOLINTNEXTLINE(bugprone-easily-swappable-parameters): OpenSSL's signature */
static void free_scalar(void *key, void *x, CRYPTO_EX_DATA *all, int slot, long number, void *other)
{
    (void)key;
    (void)all;
    (void)slot;
    (void)number;
    (void)other;
    OPENSSL_clear_free(x, sizeof(struct group_scalar));
}

static void claim_slot(void)
{
    scalar_slot = EVP_PKEY_get_ex_new_index(0, NULL, NULL, NULL, free_scalar);
}

/* As in RFC 8032, and then modulo q. The other half of the hash only makes nonces, and is wiped. */
static bool scalar_of_seed(const EVP_PKEY *secret, struct group_scalar *x)
{
    uint8_t seed[ED25519_LEN] = {0};
    uint8_t hash[crypto_hash_sha512_BYTES];
    size_t len = sizeof(seed);
    bool ok = EVP_PKEY_get_raw_private_key(secret, seed, &len) == 1;
    (void)crypto_hash_sha512(hash, seed, sizeof(seed));
    hash[0] &= 0xf8;
    hash[ED25519_LEN - 1] = (hash[ED25519_LEN - 1] & 0x7f) | 0x40;
    wipe(hash + ED25519_LEN, sizeof(hash) - ED25519_LEN);
    crypto_core_ed25519_scalar_reduce(x->bytes, hash);
    wipe(seed, sizeof(seed));
    wipe(hash, sizeof(hash));
    return ok;
}

static bool deal(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err)
{
    struct group_scalar derived = {0};
    const struct group_scalar *x =
        scalar_slot >= 0 ? EVP_PKEY_get_ex_data(secret, scalar_slot) : NULL;
    if (x == NULL && scalar_of_seed(secret, &derived))
        x = &derived;
    bool ok = feldman_deal(sharing, x, out, err);
    wipe(&derived, sizeof(derived));
    return ok;
}

static EVP_PKEY *rebuild(const struct sharing *sharing, node_set set,
                         const struct span shares[static NODE_SLOTS], struct span spki)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct group_scalar *x = OPENSSL_zalloc(sizeof(*x));
    EVP_PKEY *key = key_family_ed25519.to_openssl(sharing->key);
    (void)spki;
    if (x != NULL && key != NULL && pthread_once(&once, claim_slot) == 0 && scalar_slot >= 0 &&
        feldman_interpolate(sharing, set, shares, x) && EVP_PKEY_set_ex_data(key, scalar_slot, x))
        return key;
    OPENSSL_clear_free(x, sizeof(*x));
    EVP_PKEY_free(key);
    return NULL;
}

const struct share_ops share_ops_ed25519 = {
    .deal = deal, .rebuild = rebuild, .rebuilds_in_part = true, FELDMAN_SHARE_OPS};
