/*
 * Runs under valgrind, which reports any branch or address that depends on undefined memory. Here
 * every share, every random byte and every number of a private key counts as undefined, until a
 * DECLASSIFY makes it public.
 */
#include "crypto/hash.h"
#include "crypto/idle_secret.h"
#include "crypto/key_pieces.h"
#include "crypto/modexp/modexp.h"
#include "crypto/rsa/blind.h"
#include "crypto/rsa/commit.h"
#include "crypto/rsa/import.h"
#include "crypto/rsa/partial.h"
#include "crypto/rsa/short_form.h"
#include "crypto/rsa/unpad.h"
#include "crypto/share_ops.h"
#include "support/ed25519_key.h"
#include "support/test_batch.h"
#include "support/unit.h"

#include <openssl/evp.h>
#include <valgrind/memcheck.h>

#define THREE_NODES ((node_set)7)
#define TWO_NODES ((node_set)3)

bool real_random_bytes(void *out, size_t len) __asm__("__real_random_bytes");
bool secret_random_bytes(void *out, size_t len) __asm__("__wrap_random_bytes");
enum modexp_kernel chosen_kernel(size_t width, unsigned count) __asm__("__wrap_modexp_choose");
int real_get_params(const EVP_PKEY *key, OSSL_PARAM *params) __asm__("__real_EVP_PKEY_get_params");
int secret_get_params(const EVP_PKEY *key,
                      OSSL_PARAM *params) __asm__("__wrap_EVP_PKEY_get_params");
int real_get_seed(const EVP_PKEY *key, uint8_t *seed,
                  size_t *len) __asm__("__real_EVP_PKEY_get_raw_private_key");
int secret_get_seed(const EVP_PKEY *key, uint8_t *seed,
                    size_t *len) __asm__("__wrap_EVP_PKEY_get_raw_private_key");

static bool randomness_is_secret;
static enum modexp_kernel kernel = MODEXP_NONE;

static void classify(const void *memory, size_t len)
{
    (void)VALGRIND_MAKE_MEM_UNDEFINED(memory, len);
}

bool secret_random_bytes(void *out, size_t len)
{
    bool ok = real_random_bytes(out, len);
    if (randomness_is_secret)
        classify(out, len);
    return ok;
}

/* Hermes calls it only for private numbers. */
int secret_get_params(const EVP_PKEY *key, OSSL_PARAM *params)
{
    int status = real_get_params(key, params);
    classify(params->data, params->data_size);
    return status;
}

int secret_get_seed(const EVP_PKEY *key, uint8_t *seed, size_t *len)
{
    int status = real_get_seed(key, seed, len);
    classify(seed, *len);
    return status;
}

enum modexp_kernel chosen_kernel(size_t width, unsigned count)
{
    (void)count;
    return modexp_first_kernel(width) != MODEXP_NONE ? kernel : MODEXP_NONE;
}

/* A secret that lost its mark on the way would pass every test after that. */
static void assert_secret(const struct buffer *buffer)
{
    uint8_t undefined_bits = 0;
    assert_int_equal(VALGRIND_GET_VBITS(buffer->data + buffer->len - 1, &undefined_bits, 1), 1);
    assert_int_not_equal(undefined_bits, 0);
}

static struct shared_key deal(const struct scheme *scheme, const struct test_key *key)
{
    return shared_key_deal(scheme, key, THREE_NODES, scheme->is_additive ? 3 : 2);
}

/* With public randomness, only the key can mark the last share. That shows the key to be marked. */
static struct shared_key deal_secretly(const struct scheme *scheme, const struct test_key *key)
{
    randomness_is_secret = false;
    struct shared_key shared = deal(scheme, key);
    assert_secret(&shared.shares[3]);
    shared_key_free(&shared);

    randomness_is_secret = true;
    shared = deal(scheme, key);
    FOR_EACH_NODE (i, THREE_NODES) {
        assert_secret(&shared.shares[i]);
        classify(shared.shares[i].data, shared.shares[i].len);
    }
    return shared;
}

static void heal_third_node(const struct shared_key *shared)
{
    const struct healing healing = {shared_key_sharing(shared), TWO_NODES, 3};
    struct buffer donations[NODE_SLOTS] = {0};
    struct buffer share = {0};
    shared_key_donate(shared, &healing, donations);
    assert_true(recovers(&healing, donations, &share));
    assert_secret(&share);
    buffer_free(&share);

    flip_bit(&donations[1], 8 * donations[1].len - 1);
    assert_false(recovers(&healing, donations, &share));
    buffer_free(&share);
    free_each(donations);
}

static void renew(struct shared_key *shared)
{
    shared_key_reshare(shared, THREE_NODES);
    assert_secret(&shared->shares[1]);
    if (!shared->scheme->is_additive)
        heal_third_node(shared);
}

/* Generating a key would take minutes here, and a power needs only an odd modulus. */
static struct rsa_key *key_of_width(size_t width)
{
    uint8_t n[RSA_MAX_BYTES];
    memset(n, 0xc5, sizeof(n));
    struct rsa_key *key = rsa_key_new((struct span){n, width / 8}, BYTES("\1\0\1"));
    assert_non_null(key);
    return key;
}

static void raise_to_secret(size_t width, size_t share_len, bool is_short)
{
    uint8_t share[RSA_MAX_BYTES];
    uint8_t x[RSA_MAX_BYTES];
    struct buffer answers[MODEXP_LANES_MAX] = {0};
    struct partial partials[MODEXP_LANES_MAX];
    struct rsa_key *key = key_of_width(width);
    size_t count = modexp_lanes(kernel);
    memset(x, 0x17, sizeof(x));
    memset(share, 0x6b, sizeof(share));
    classify(share, share_len);
    for (size_t i = 0; i < count; i++)
        partials[i] =
            (struct partial){key, {share, share_len}, {x, key->len}, &answers[i], is_short};
    rsa_raise_all(partials, count);
    for (size_t i = 0; i < count; i++) {
        assert_true(!answers[i].failed && answers[i].len == key->len);
        buffer_free(&answers[i]);
    }
    rsa_key_free(key);
}

TEST(rsa_partials_with_openssl)
{
    kernel = MODEXP_NONE;
    for (size_t width = 2048; width <= 4096; width += 1024)
        raise_to_secret(width, 128, width == 2048);
}

/* A longer exponent only repeats the same step. The short form only changes the exponent. */
TEST(rsa_partials_with_each_kernel)
{
    if (modexp_first_kernel(2048) == MODEXP_NONE)
        skip();
    for (kernel = 0; kernel < MODEXP_NONE; kernel++) {
        for (size_t width = 2048; width <= 4096; width += 1024)
            raise_to_secret(width, kernel == MODEXP_AVX512_IFMA_X8 ? 1 : 16, width == 2048);
    }
    kernel = MODEXP_NONE;
}

TEST(the_exponent_of_the_short_form)
{
    uint8_t share[(2048 + 256) / 8];
    struct bezout form;
    struct buffer exponent = {0};
    struct rsa_key *key = key_of_width(2048);
    memset(share, 0x6b, sizeof(share));
    classify(share, sizeof(share));
    assert_true(short_form_of_var(key, &form));
    put_short_exponent(&exponent, &form, SPAN_OF(share));
    assert_int_equal(exponent.len, sizeof(share) + 2);
    buffer_free(&exponent);
    rsa_key_free(key);
}

TEST(a_commitment_with_a_kernel)
{
    if (modexp_first_kernel(2048) == MODEXP_NONE)
        skip();
    struct fixed_int exponent;
    struct buffer power = {0};
    struct rsa_key *key = key_of_width(2048);
    randomness_is_secret = true;
    assert_true(fixed_int_random(&exponent, 2304, 2304) &&
                put_commitments(&power, key, &exponent, 1, 2304));
    buffer_free(&power);
    rsa_key_free(key);
}

TEST(rsa_deals_reshares_commitments_and_heals)
{
    const struct scheme *schemes[] = {&scheme_t_rsa, &scheme_d_rsa};
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        struct shared_key shared = deal_secretly(schemes[i], &key);
        renew(&shared);
        shared_key_free(&shared);
    }
    test_key_free(&key);
}

TEST(the_rest_of_an_rsa_deal_with_three_primes)
{
    struct id rejection_secret;
    struct test_key key = test_key_generate(1024, 3, 3);
    struct shared_key shared = deal_secretly(&scheme_d_rsa, &key);
    assert_true(rsa_rejection_secret(key.public_key.rsa, key.secret, &rejection_secret));
    assert_secret(&(struct buffer){.data = rejection_secret.bytes, .len = ID_LEN});
    shared_key_free(&shared);
    test_key_free(&key);
}

/* It needs a real modulus, since a random value must have an inverse. */
TEST(blinding)
{
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    struct fixed_int unblinder;
    struct buffer x = {0};
    struct buffer blinded = {0};
    struct buffer block = {0};
    put_random_residue(&x, &key);
    randomness_is_secret = true;
    assert_true(rsa_blind(key.public_key.rsa, buffer_span(&x), &blinded, &unblinder));
    assert_true(rsa_unblind(key.public_key.rsa, buffer_span(&blinded), &unblinder, &block));
    assert_secret(&block);
    buffer_free(&x);
    buffer_free(&blinded);
    buffer_free(&block);
    test_key_free(&key);
}

enum padding {
    OAEP,
    PKCS1,
    IMPLICIT,
    TLS,
    PADDING_COUNT
};

static bool unpad(enum padding padding, struct buffer *block, struct buffer *message)
{
    struct id rejection_secret = id_of(1);
    classify(&rejection_secret, sizeof(rejection_secret));
    if (padding == OAEP)
        return rsa_unpad_oaep(block, &(struct oaep_settings){EVP_sha256(), EVP_sha1(), NO_BYTES},
                              message);
    if (padding == IMPLICIT)
        return rsa_unpad_pkcs1_implicit(block, &rejection_secret, BYTES("ciphertext"), message);
    return padding == TLS ? rsa_unpad_tls(block, 0x303, 0x301, message)
                          : rsa_unpad_pkcs1(block, message);
}

/* With no branch on the block, one block stands for all. This one is valid in PKCS#1 v1.5. */
TEST(unblinding_and_unpadding)
{
    uint8_t root[256] = {0, 2};
    struct fixed_int one;
    struct rsa_key *key = key_of_width(8 * sizeof(root));
    memset(root + 2, 3, sizeof(root) - 2);
    root[sizeof(root) - TLS_PREMASTER_LEN - 1] = 0;
    fixed_int_from_bytes(&one, key->width, BYTES("\1"));
    classify(one.limb, sizeof(one.limb));
    randomness_is_secret = true;
    for (enum padding padding = 0; padding < PADDING_COUNT; padding++) {
        struct buffer block = {0};
        struct buffer message = {0};
        assert_true(rsa_unblind(key, SPAN_OF(root), &one, &block));
        assert_secret(&block);
        assert_int_equal(unpad(padding, &block, &message), padding != OAEP);
        assert_int_equal(message.len, padding != OAEP ? TLS_PREMASTER_LEN : 0);
        buffer_free(&block);
        buffer_free(&message);
    }
    rsa_key_free(key);
}

static void presign_and_answer(const struct shared_key *shared)
{
    struct buffer answers[NODE_SLOTS] = {0};
    struct test_batch *batch = test_batch_begin(shared, THREE_NODES, TWO_NODES, 1);
    assert_true(test_batch_finish(batch));
    FOR_EACH_NODE (i, TWO_NODES) {
        test_batch_answer(batch, i, 0, BYTES("a digest"), &answers[i]);
        assert_secret(&answers[i]);
        (void)VALGRIND_MAKE_MEM_DEFINED(answers[i].data, answers[i].len);
    }
    assert_true(test_batch_combines(batch, BYTES("a digest"), answers));
    free_each(answers);
    test_batch_free(batch);
}

/* Between them these use all of the scalar arithmetic. */
TEST(ec_deals_presigning_answers_reshares_and_heals)
{
    FOR_EACH_CURVE (curve) {
        struct test_key key = ec_key_generate(curve);
        struct shared_key shared = deal_secretly(&scheme_ecdsa, &key);
        presign_and_answer(&shared);
        renew(&shared);
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

TEST(ec_key_generation)
{
    randomness_is_secret = true;
    FOR_EACH_CURVE (curve) {
        struct test_key key;
        struct shared_key shared = key_generate_shared(
            &(struct feldman_plan){group_of((enum group_id)curve->id), 2, THREE_NODES}, &key);
        assert_secret(&shared.shares[1]);
        shared_key_free(&shared);
        test_key_free(&key);
    }
}

TEST(ed25519_deals_nonces_answers_reshares_heals_and_generation)
{
    struct test_signing signing;
    struct test_key key = ed25519_key_generate();
    struct shared_key shared = deal_secretly(&scheme_ed25519, &key);
    test_signing_commit(&signing, &shared, TWO_NODES, BYTES("a message"));
    FOR_EACH_NODE (i, TWO_NODES) {
        assert_secret(&(struct buffer){.data = signing.nonces[i].hiding, .len = 1});
        assert_true(test_signing_answer(&signing, &shared, i));
        assert_secret(&(struct buffer){.data = signing.answers[i].z, .len = 1});
        (void)VALGRIND_MAKE_MEM_DEFINED(signing.answers[i].z, ED25519_LEN);
    }
    assert_true(test_signing_combines(&signing, &shared));
    renew(&shared);
    shared_key_free(&shared);
    test_key_free(&key);

    shared =
        key_generate_shared(&(struct feldman_plan){group_of(GROUP_ED25519), 2, THREE_NODES}, &key);
    assert_secret(&shared.shares[1]);
    shared_key_free(&shared);
    test_key_free(&key);
}

TEST(sealing)
{
    struct id share = id_of(7);
    struct idle_secret sealed = {0};
    struct buffer opened = {0};
    classify(&share, sizeof(share));
    assert_true(idle_secret_set(&sealed, SPAN_OF(share.bytes)));
    put_idle_secret(&opened, &sealed);
    assert_secret(&opened);
    buffer_free(&opened);
    buffer_free(&sealed.ciphertext);
}

TEST(a_backup_key_in_pieces)
{
    struct id key;
    struct id pieces[NODE_SLOTS];
    struct buffer joined = {0};
    randomness_is_secret = true;
    assert_true(key_pieces_draw(MAX_NODES, MAX_NODES, &key, pieces));
    assert_true(key_pieces_join(ALL_NODES, pieces, &key));
    put_id(&joined, &key);
    assert_secret(&joined);
    buffer_free(&joined);
}

/* The control, in which valgrind must find both the lookup and the variable-time power. */
TEST(leak)
{
    static volatile uint8_t table[256];
    struct test_key key = test_key_generate(SMALL_BITS, 2, 65537);
    struct shared_key shared = deal_secretly(&scheme_t_rsa, &key);
    struct span share = buffer_span(&shared.shares[1]);
    BN_CTX *scratch = scratch_open();
    BIGNUM *number = BN_bin2bn(share.data, (int)share.len, BN_CTX_get(scratch));
    table[0] = table[share.data[share.len - 1]];
    assert_true(rsa_power_var(key.public_key.rsa, number, key.public_key.rsa->g, number, scratch));
    scratch_close(scratch);
    shared_key_free(&shared);
    test_key_free(&key);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rsa_partials_with_openssl),
        cmocka_unit_test(rsa_partials_with_each_kernel),
        cmocka_unit_test(the_exponent_of_the_short_form),
        cmocka_unit_test(a_commitment_with_a_kernel),
        cmocka_unit_test(rsa_deals_reshares_commitments_and_heals),
        cmocka_unit_test(the_rest_of_an_rsa_deal_with_three_primes),
        cmocka_unit_test(blinding),
        cmocka_unit_test(unblinding_and_unpadding),
        cmocka_unit_test(ec_deals_presigning_answers_reshares_and_heals),
        cmocka_unit_test(ec_key_generation),
        cmocka_unit_test(ed25519_deals_nonces_answers_reshares_heals_and_generation),
        cmocka_unit_test(sealing),
        cmocka_unit_test(a_backup_key_in_pieces),
    };
    const struct CMUnitTest control[] = {cmocka_unit_test(leak)};
    return argc > 1 && strcmp(argv[1], "control") == 0 ? RUN_TESTS(control) : RUN_TESTS(tests);
}
