/* P-256 keys to import, and single requests for tickets and signatures. */
#include "world/ec.h"

#include "crypto/ecdsa/multiple.h"
#include "crypto/ecdsa/sign.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdlib.h>

#define DIGEST_LEN 32
#define RACERS_MAX 8

/* OpenSSL's own generator follows no seed. */
static EVP_PKEY *generate(void)
{
    const struct curve *curve = curve_of(CURVE_P256);
    struct scalar_source source = {0};
    struct scalar x;
    uint8_t point[1][POINT_MAX_LEN];
    scalar_draw(&source, curve, &x);
    if (!multiples_encode(curve, (const struct scalar *const[]){&x}, 1, point))
        abort();
    OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, "prime256v1", 0),
        OSSL_PARAM_construct_BN(OSSL_PKEY_PARAM_PRIV_KEY, (uint8_t *)x.limb, curve->len),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point[0], curve->point_len),
        OSSL_PARAM_END,
    };
    EVP_PKEY *key = sim_key_from_params("EC", params);
    return key;
}

struct use_request sim_ecdsa_request(const struct sim *sim, const struct sim_key *key,
                                     struct span digest)
{
    return (struct use_request){
        .roster_generation = sim->roster.generation,
        .key_id = key->id,
        .request = {.operation = OPERATION_SIGN_ECDSA, .input = digest},
    };
}

struct ticket sim_ticket(struct sim *sim, const struct sim_key *key, unsigned leader,
                         node_set avoid)
{
    struct use_reply replies[NODE_SLOTS] = {0};
    struct use_request use = sim_ecdsa_request(sim, key, NO_BYTES);
    use.wants_ticket = true;
    use.avoid = avoid;
    sim_ask(sim, key, &use, node_bit(leader), replies);
    return replies[leader].ticket;
}

bool sim_redeem(struct sim *sim, const struct sim_key *key, const struct ticket *ticket)
{
    uint8_t digest[DIGEST_LEN];
    rng_fill(digest, sizeof(digest));
    struct use_reply replies[NODE_SLOTS] = {0};
    struct use_request use = sim_ecdsa_request(sim, key, SPAN_OF(digest));
    use.ticket = *ticket;
    sim_ask(sim, key, &use, ticket->signers, replies);

    struct span answers[NODE_SLOTS] = {0};
    struct buffer signature = {0};
    FOR_EACH_NODE (i, ticket->signers)
        answers[i] = replies[i].redeemed;
    struct ec_verifier verifier;
    bool ok = ec_verifier_init(&verifier, &key->public_key) && ticket->signers != 0 &&
              ecdsa_combine_var(&verifier, SPAN_OF(digest), ticket->signers, answers, &signature) ==
                  COMBINED_OK;
    ec_verifier_free(&verifier);
    buffer_free(&signature);
    return ok;
}

void sim_race(struct sim *sim, const struct sim_key *key, const struct ticket *ticket,
              unsigned racers, unsigned answers[static NODE_SLOTS])
{
    struct sim_call *calls[RACERS_MAX][NODE_SLOTS] = {0};
    uint8_t digests[RACERS_MAX][DIGEST_LEN];
    node_set nodes = sim->roster.nodes;
    racers = racers < RACERS_MAX ? racers : RACERS_MAX;
    rng_fill(digests, sizeof(digests));
    FOR_EACH_NODE (i, nodes) {
        for (unsigned n = 0, first = rng_below(racers); n < racers; n++) {
            struct use_request use =
                sim_ecdsa_request(sim, key, SPAN_OF(digests[(first + n) % racers]));
            use.ticket = *ticket;
            use.ticket.signers = nodes;
            calls[n][i] = sim_call_use(sim, &key->client, i, &use);
        }
    }
    for (unsigned n = 0; n < racers; n++) {
        struct use_reply replies[NODE_SLOTS] = {0};
        sim_collect(sim, calls[n], nodes, replies);
        FOR_EACH_NODE (i, nodes)
            answers[i] += replies[i].redeemed.len > 0;
    }
}

const struct sim_family sim_family_ec = {
    .generate = generate, .operation = OPERATION_SIGN_ECDSA, .group = GROUP_P256};
