#include "crypto/ed25519/frost.h"

#include "crypto/lagrange.h"

#include <sodium.h>
#include <string.h>

#define CONTEXT "FROST-ED25519-SHA512-v1"
#define HASH_LEN crypto_hash_sha512_BYTES

typedef uint8_t scalar[ED25519_LEN];

/* H1, H3, H4 and H5 begin with the context and their label. H2 has neither, as in Ed25519. */
static crypto_hash_sha512_state hash_begin(const char *prefix)
{
    crypto_hash_sha512_state state;
    (void)crypto_hash_sha512_init(&state);
    (void)crypto_hash_sha512_update(&state, (const uint8_t *)prefix, strlen(prefix));
    return state;
}

static void hash_add(crypto_hash_sha512_state *state, const void *bytes, size_t len)
{
    if (len > 0)
        (void)crypto_hash_sha512_update(state, bytes, len);
}

static void hash_add_identifier(crypto_hash_sha512_state *state, unsigned index)
{
    const scalar identifier = {(uint8_t)index};
    hash_add(state, identifier, sizeof(identifier));
}

/* libsodium wipes the state. */
static void hash_to_scalar(crypto_hash_sha512_state *state, scalar x)
{
    uint8_t hash[HASH_LEN];
    (void)crypto_hash_sha512_final(state, hash);
    crypto_core_ed25519_scalar_reduce(x, hash);
    wipe(hash, sizeof(hash));
}

const struct frost_commitment *frost_entry(const struct frost_list *list, unsigned index)
{
    return &list->entries[set_size(list->signers & (node_set)(node_bit(index) - 1))];
}

static void generate_nonce(const scalar fresh, const scalar share, scalar nonce)
{
    crypto_hash_sha512_state h3 = hash_begin(CONTEXT "nonce");
    hash_add(&h3, fresh, ED25519_LEN);
    hash_add(&h3, share, ED25519_LEN);
    hash_to_scalar(&h3, nonce);
}

bool frost_commit(const struct frost_nonce *fresh, const uint8_t share[static ED25519_LEN],
                  struct frost_nonce *nonce, struct frost_commitment *commitment)
{
    generate_nonce(fresh->hiding, share, nonce->hiding);
    generate_nonce(fresh->binding, share, nonce->binding);
    return edwards_multiple(commitment->hiding, nonce->hiding) &&
           edwards_multiple(commitment->binding, nonce->binding);
}

static void compute_binding_factors(const struct frost_package *package,
                                    scalar rho[static NODE_SLOTS])
{
    uint8_t hash[HASH_LEN];
    crypto_hash_sha512_state h1 = hash_begin(CONTEXT "rho");
    crypto_hash_sha512_state h4 = hash_begin(CONTEXT "msg");
    crypto_hash_sha512_state h5 = hash_begin(CONTEXT "com");
    hash_add(&h1, package->public_key, ED25519_LEN);
    hash_add(&h4, package->message.data, package->message.len);
    (void)crypto_hash_sha512_final(&h4, hash);
    hash_add(&h1, hash, sizeof(hash));
    FOR_EACH_NODE (i, package->list.signers) {
        hash_add_identifier(&h5, i);
        hash_add(&h5, frost_entry(&package->list, i), sizeof(struct frost_commitment));
    }
    (void)crypto_hash_sha512_final(&h5, hash);
    hash_add(&h1, hash, sizeof(hash));
    FOR_EACH_NODE (i, package->list.signers) {
        crypto_hash_sha512_state own = h1;
        hash_add_identifier(&own, i);
        hash_to_scalar(&own, rho[i]);
    }
}

/* D_i + rho_i E_i */
static void add_entry(struct edwards_sum *sum, const struct frost_list *list, unsigned index,
                      const scalar rho)
{
    edwards_add_var(sum, frost_entry(list, index)->hiding, NULL);
    edwards_add_var(sum, frost_entry(list, index)->binding, rho);
}

static void compute_challenge(const struct frost_package *package,
                              const uint8_t r[static ED25519_LEN], scalar challenge)
{
    crypto_hash_sha512_state h2 = hash_begin("");
    hash_add(&h2, r, ED25519_LEN);
    hash_add(&h2, package->public_key, ED25519_LEN);
    hash_add(&h2, package->message.data, package->message.len);
    hash_to_scalar(&h2, challenge);
}

/* c lambda_i */
static void weigh_challenge(node_set signers, unsigned index, const scalar challenge, scalar weight)
{
    struct lagrange lambda;
    lagrange_at_var(&lambda, signers, 0);
    edwards_ratio_var(weight, lambda.numerator[index], lambda.denominator);
    crypto_core_ed25519_scalar_mul(weight, weight, challenge);
}

/* Its own term of R is (d + rho e) G, which costs a tenth of D + rho E with the checks. */
bool frost_sign(const struct frost_package *package, unsigned self, const struct frost_nonce *nonce,
                const uint8_t share[static ED25519_LEN], struct frost_answer *answer)
{
    scalar rho[NODE_SLOTS];
    scalar bound_nonce;
    struct edwards_sum r = EDWARDS_EMPTY_SUM;
    compute_binding_factors(package, rho);
    FOR_EACH_NODE (i, package->list.signers & ~node_bit(self))
        add_entry(&r, &package->list, i, rho[i]);
    edwards_multiply_add(bound_nonce, rho[self], nonce->binding, nonce->hiding);
    r.failed |= !edwards_multiple(answer->r, bound_nonce);
    edwards_add_trusted_var(&r, answer->r);
    *answer = (struct frost_answer){0};
    bool ok = edwards_sum_is_point_var(&r);
    if (ok) {
        scalar challenge;
        scalar weight;
        compute_challenge(package, r.point, challenge);
        weigh_challenge(package->list.signers, self, challenge, weight);
        memcpy(answer->r, r.point, ED25519_LEN);
        edwards_multiply_add(answer->z, weight, share, bound_nonce);
    }
    wipe(bound_nonce, sizeof(bound_nonce));
    return ok;
}

bool frost_combine_var(const struct frost_package *package,
                       const struct frost_answer answers[static NODE_SLOTS],
                       uint8_t signature[static ED25519_SIGNATURE_LEN])
{
    const uint8_t *r = answers[set_next(package->list.signers, 0)].r;
    const uint8_t *message = package->message.len > 0 ? package->message.data : r;
    uint8_t *z = signature + ED25519_LEN;
    memcpy(signature, r, ED25519_LEN);
    memset(z, 0, ED25519_LEN);
    FOR_EACH_NODE (i, package->list.signers) {
        if (memcmp(answers[i].r, r, ED25519_LEN) != 0 || !edwards_is_scalar(answers[i].z))
            return false;
        crypto_core_ed25519_scalar_add(z, z, answers[i].z);
    }
    return crypto_sign_ed25519_verify_detached(signature, message, package->message.len,
                                               package->public_key) == 0;
}

node_set frost_bad_entries_var(const struct frost_list *list)
{
    node_set bad = 0;
    FOR_EACH_NODE (i, list->signers) {
        const struct frost_commitment *entry = frost_entry(list, i);
        if (!edwards_is_point_var(entry->hiding) || !edwards_is_point_var(entry->binding))
            bad |= node_bit(i);
    }
    return bad;
}

/* z_i G = D_i + rho_i E_i + the sum of (c lambda_i i^m) F_m. `term` starts as the first two. */
static bool is_share_of_signature(struct edwards_sum term, struct span commitments, unsigned index,
                                  scalar weight, const scalar z)
{
    const scalar identifier = {(uint8_t)index};
    uint8_t multiple[ED25519_LEN];
    for (size_t at = 0; at + ED25519_LEN <= commitments.len; at += ED25519_LEN) {
        edwards_add_var(&term, commitments.data + at, weight);
        crypto_core_ed25519_scalar_mul(weight, weight, identifier);
    }
    return !term.failed && edwards_is_scalar(z) && edwards_multiple(multiple, z) &&
           memcmp(multiple, term.point, ED25519_LEN) == 0;
}

node_set frost_wrong_answers_var(const struct frost_package *package, struct span commitments,
                                 const struct frost_answer answers[static NODE_SLOTS])
{
    const node_set signers = package->list.signers;
    scalar rho[NODE_SLOTS];
    scalar challenge;
    struct edwards_sum terms[NODE_SLOTS];
    struct edwards_sum r = EDWARDS_EMPTY_SUM;
    node_set wrong = 0;
    compute_binding_factors(package, rho);
    FOR_EACH_NODE (i, signers) {
        terms[i] = EDWARDS_EMPTY_SUM;
        add_entry(&terms[i], &package->list, i, rho[i]);
        edwards_add_trusted_var(&r, terms[i].point);
    }
    compute_challenge(package, r.point, challenge);
    FOR_EACH_NODE (i, signers) {
        scalar weight;
        weigh_challenge(signers, i, challenge, weight);
        if (memcmp(answers[i].r, r.point, ED25519_LEN) != 0 ||
            !is_share_of_signature(terms[i], commitments, i, weight, answers[i].z))
            wrong |= node_bit(i);
    }
    return wrong;
}
