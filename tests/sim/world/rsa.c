/* Small RSA keys, and a client that signs with them. */
#include "world/actors.h"

#include "crypto/rsa/pad.h"
#include "protocol/use_message.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#define PRIME_BYTES 16
#define EXPONENT 65537
#define DIGEST_LEN 16

static void draw_prime(mpz_t prime)
{
    uint8_t bytes[PRIME_BYTES];
    do {
        rng_fill(bytes, sizeof(bytes));
        bytes[0] = (bytes[0] | 0xc0) & 0xfe;
        mpz_import(prime, sizeof(bytes), 1, 1, 0, 0, bytes);
        mpz_nextprime(prime, prime);
    } while (mpz_fdiv_ui(prime, EXPONENT) == 1);
}

enum {
    N,
    E,
    D,
    P,
    Q,
    DP,
    DQ,
    Q_INVERSE,
    NUMBER_COUNT
};

static void draw_numbers(mpz_t x[static NUMBER_COUNT])
{
    draw_prime(x[P]);
    draw_prime(x[Q]);
    mpz_mul(x[N], x[P], x[Q]);
    mpz_set_ui(x[E], EXPONENT);
    mpz_sub_ui(x[DP], x[P], 1);
    mpz_sub_ui(x[DQ], x[Q], 1);
    mpz_lcm(x[D], x[DP], x[DQ]);
    (void)mpz_invert(x[D], x[E], x[D]);
    mpz_mod(x[DP], x[D], x[DP]);
    mpz_mod(x[DQ], x[D], x[DQ]);
    (void)mpz_invert(x[Q_INVERSE], x[Q], x[P]);
}

/* OpenSSL's own generator follows no seed, and makes nothing this small. */
static EVP_PKEY *generate(void)
{
    static const char *const names[NUMBER_COUNT] = {
        OSSL_PKEY_PARAM_RSA_N,         OSSL_PKEY_PARAM_RSA_E,
        OSSL_PKEY_PARAM_RSA_D,         OSSL_PKEY_PARAM_RSA_FACTOR1,
        OSSL_PKEY_PARAM_RSA_FACTOR2,   OSSL_PKEY_PARAM_RSA_EXPONENT1,
        OSSL_PKEY_PARAM_RSA_EXPONENT2, OSSL_PKEY_PARAM_RSA_COEFFICIENT1};
    mpz_t numbers[NUMBER_COUNT];
    uint8_t native[NUMBER_COUNT][2 * PRIME_BYTES] = {0};
    OSSL_PARAM params[NUMBER_COUNT + 1] = {[NUMBER_COUNT] = OSSL_PARAM_END};
    for (size_t i = 0; i < NUMBER_COUNT; i++)
        mpz_init(numbers[i]);
    draw_numbers(numbers);
    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        mpz_export(native[i], NULL, 1, sizeof(native[i]), 0, 0, numbers[i]);
        params[i] = OSSL_PARAM_construct_BN(names[i], native[i], sizeof(native[i]));
        mpz_clear(numbers[i]);
    }
    return sim_key_from_params("RSA", params);
}

/* OpenSSL judges, not the scheme that combined it. */
static bool verifies(const struct sim_key *key, struct span digest, struct span signature)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key->secret, NULL);
    bool ok = context != NULL && EVP_PKEY_verify_init(context) == 1 &&
              EVP_PKEY_verify(context, signature.data, signature.len, digest.data, digest.len) == 1;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool combines(struct sim *sim, const struct sim_key *key, const struct request *request,
                     const struct epoch *epoch, const struct use_reply replies[static NODE_SLOTS])
{
    struct span values[NODE_SLOTS] = {0};
    node_set answered = 0;
    FOR_EACH_NODE (i, ALL_NODES) {
        for (unsigned n = 0; n < replies[i].answer_count; n++) {
            if (epoch_equal(&replies[i].answers[n].epoch, epoch)) {
                values[i] = replies[i].answers[n].value;
                answered |= node_bit(i);
            }
        }
    }
    struct error err;
    uint8_t x[2 * PRIME_BYTES];
    sim_require(rsa_encode(key->public_key.rsa, request, x, &err), &err);
    struct buffer root = {0};
    bool found = false;
    for (node_set set = answered; set != 0 && !found; set = (set - 1) & answered)
        found = set_size(set) == epoch->threshold &&
                epoch->scheme->combine(&key->public_key, SPAN_OF(x), set, values, &root);
    if (found && !verifies(key, request->input, buffer_span(&root)))
        sim_fail(sim, "%s released a wrong signature", key->name);
    buffer_free(&root);
    return found;
}

static bool signs_with(struct sim *sim, const struct sim_key *key, const struct use_request *use,
                       node_set nodes, struct use_reply replies[static NODE_SLOTS])
{
    sim_ask(sim, key, use, nodes, replies);
    FOR_EACH_NODE (i, nodes) {
        for (unsigned n = 0; n < replies[i].answer_count; n++) {
            if (combines(sim, key, &use->request, &replies[i].answers[n].epoch, replies))
                return true;
        }
    }
    return false;
}

/* As a combiner does, it leaves the epoch to the nodes, and then names those that they list. */
static bool signs(struct sim *sim, const struct sim_key *key, node_set nodes)
{
    uint8_t digest[DIGEST_LEN];
    rng_fill(digest, sizeof(digest));
    struct use_request use = {
        .roster_generation = sim->roster.generation,
        .key_id = key->id,
        .request = {.operation = OPERATION_SIGN_PKCS1, .input = SPAN_OF(digest)},
    };
    struct use_reply first[NODE_SLOTS] = {0};
    if (signs_with(sim, key, &use, nodes, first))
        return true;
    FOR_EACH_NODE (i, nodes) {
        for (struct reader held = reader_of(first[i].held); reader_has_more(&held);) {
            struct epoch listed;
            struct use_reply replies[NODE_SLOTS] = {0};
            get_epoch(&held, &listed);
            use.epoch_id = listed.id;
            if (signs_with(sim, key, &use, nodes, replies))
                return true;
        }
    }
    return false;
}

const struct sim_family sim_family_rsa = {.generate = generate, .signs = signs};
