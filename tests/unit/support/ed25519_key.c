#include "support/ed25519_key.h"

#include "crypto/random.h"
#include "seed.h"
#include "support/unit.h"

#include <openssl/evp.h>
#include <sodium.h>

struct test_key ed25519_key_generate(void)
{
    seed_openssl(true);
    EVP_PKEY *secret = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    seed_openssl(false);
    return test_key_of(secret);
}

void test_signing_commit(struct test_signing *signing, const struct shared_key *shared,
                         node_set signers, struct span message)
{
    size_t count = 0;
    *signing = (struct test_signing){
        .package = {shared->key->public_key.point, message, {signers, signing->entries}}};
    FOR_EACH_NODE (i, signers) {
        struct frost_nonce fresh;
        assert_true(random_bytes(&fresh, sizeof(fresh)));
        assert_true(frost_commit(&fresh, shared->shares[i].data, &signing->nonces[i],
                                 &signing->entries[count++]));
    }
}

bool test_signing_answer(struct test_signing *signing, const struct shared_key *shared,
                         unsigned signer)
{
    return frost_sign(&signing->package, signer, &signing->nonces[signer],
                      shared->shares[signer].data, &signing->answers[signer]);
}

bool test_signing_combines(const struct test_signing *signing, const struct shared_key *shared)
{
    uint8_t signature[ED25519_SIGNATURE_LEN];
    const struct span message = signing->package.message;
    if (!frost_combine_var(&signing->package, signing->answers, signature))
        return false;
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    assert_int_equal(EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, shared->key->secret), 1);
    assert_int_equal(
        EVP_DigestVerify(verifier, signature, sizeof(signature), message.data, message.len), 1);
    EVP_MD_CTX_free(verifier);
    return true;
}

void add_small_order_point(uint8_t point[static ED25519_LEN], unsigned n)
{
    static const char hex[] = "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a";
    uint8_t of_order_8[ED25519_LEN];
    assert_int_equal(sodium_hex2bin(of_order_8, ED25519_LEN, hex, strlen(hex), NULL, NULL, NULL),
                     0);
    for (; n > 0; n--)
        assert_int_equal(crypto_core_ed25519_add(point, point, of_order_8), 0);
}
