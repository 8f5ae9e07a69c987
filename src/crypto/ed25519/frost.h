/*
 * FROST(Ed25519, SHA-512) of RFC 9591, with the nodes' indices as identifiers:
 *
 *   rho_i = H1(Y, H4(M), H5(list), i)     R = the sum of D_i + rho_i E_i
 *   c = H2(R, Y, M)                       z_i = d_i + rho_i e_i + c lambda_i x_i
 *
 * Nothing here allocates. See docs/protocols.md, "Ed25519".
 */
#pragma once

#include "base/buffer.h"
#include "base/node_set.h"
#include "crypto/ed25519/edwards.h"

/* d and e. A second answer with them voids the proof of security, and a third gives the share. */
struct frost_nonce {
    uint8_t hiding[ED25519_LEN];
    uint8_t binding[ED25519_LEN];
};

/* D = d G and E = e G. It has no padding, so it travels as it is. */
struct frost_commitment {
    uint8_t hiding[ED25519_LEN];
    uint8_t binding[ED25519_LEN];
};

struct frost_list {
    node_set signers;
    const struct frost_commitment *entries; /* one for each signer, in the order of the indices */
};

/* All that the signers of one signature must agree on. */
struct frost_package {
    const uint8_t *public_key;
    struct span message;
    struct frost_list list;
};

struct frost_answer {
    uint8_t r[ED25519_LEN];
    uint8_t z[ED25519_LEN];
};

/* For one of its signers. */
const struct frost_commitment *frost_entry(const struct frost_list *list, unsigned index);

/* `fresh` holds the random bytes for d and for e. */
MUST_USE bool frost_commit(const struct frost_nonce *fresh, const uint8_t share[static ED25519_LEN],
                           struct frost_nonce *nonce, struct frost_commitment *commitment);
/*
 * The caller must have found that its own entry commits to this nonce. It fails if another entry
 * has a point that is not of order q, or R is the identity.
 */
MUST_USE bool frost_sign(const struct frost_package *package, unsigned self,
                         const struct frost_nonce *nonce, const uint8_t share[static ED25519_LEN],
                         struct frost_answer *answer);

/* The rest is the combiner's. `answers` is indexed by node. False unless the signature verifies. */
MUST_USE bool frost_combine_var(const struct frost_package *package,
                                const struct frost_answer answers[static NODE_SLOTS],
                                uint8_t signature[static ED25519_SIGNATURE_LEN]);
/* The signers whose entries have a point that is not of order q. */
node_set frost_bad_entries_var(const struct frost_list *list);
/* Those with a wrong R or z_i, by the epoch's commitments F_m. The entries must be good. */
node_set frost_wrong_answers_var(const struct frost_package *package, struct span commitments,
                                 const struct frost_answer answers[static NODE_SLOTS]);
