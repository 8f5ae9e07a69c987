/*
 * ECDSA keys: Shamir sharing of x modulo q, with Feldman commitments F_m = (coefficient m) G.
 * F_0 is the public key, and share i is valid if s G = the sum of i^m F_m.
 * See docs/protocols.md, "ECDSA", "Generation" and "Resharing".
 */
#pragma once

#include "crypto/ecdsa/curve.h"
#include "crypto/share_ops.h"

/* 2k - 1 nodes must fit in a cluster. */
#define EC_THRESHOLD_MAX 8

/* Generating a key with no dealer, as the sum of one polynomial from each member. */
struct ec_generation {
    const struct curve *curve;
    unsigned threshold;
    node_set members;
};

/* For each member: threshold * point_len bytes of commitments, and then its value. */
MUST_USE bool ec_draw_contribution(const struct ec_generation *generation,
                                   struct buffer parts[static NODE_SLOTS]);
/* Checks every member's part, and sums them. */
MUST_USE bool ec_sum_contributions(const struct ec_generation *generation, unsigned self,
                                   const struct span parts[static NODE_SLOTS],
                                   struct reshare_result *out);

/* For share_ops_ecdsa. The last three are in heal.c. */
MUST_USE bool ec_share_is_valid(const struct sharing *sharing, unsigned index, struct span share);
MUST_USE bool ec_heal_mask(const struct public_key *key, struct buffer *pad);
MUST_USE bool ec_heal_contribution(const struct healing *healing, unsigned self, struct span share,
                                   const struct span sent[static NODE_SLOTS],
                                   const struct span received[static NODE_SLOTS],
                                   struct buffer *donation);
MUST_USE bool ec_recover(const struct healing *healing,
                         const struct span donations[static NODE_SLOTS], struct buffer *share);
/* In rebuild.c. */
EVP_PKEY *ec_rebuild(const struct sharing *sharing, node_set set,
                     const struct span shares[static NODE_SLOTS], struct span spki);
