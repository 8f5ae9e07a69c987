/*
 * EC and Ed25519 keys: Shamir sharing of x modulo q, with Feldman commitments
 * F_m = (coefficient m) G. F_0 is the public key, and share i is valid if s G = the sum of i^m F_m.
 * See docs/protocols.md, "ECDSA", "Generation" and "Resharing".
 */
#pragma once

#include "crypto/feldman/group.h"
#include "crypto/share_ops.h"

/* The shape of a sharing. It needs no key, so it also describes one that is still to be made. */
struct feldman_plan {
    const struct group *group;
    unsigned threshold;
    node_set members;
};

/*
 * Generating a key with no dealer, as the sum of one polynomial from each member. A part is
 * threshold * point_len bytes of commitments, and then the member's value.
 */
MUST_USE bool feldman_draw_contribution(const struct feldman_plan *plan,
                                        struct buffer parts[static NODE_SLOTS]);
/* Checks every member's part, and sums them. */
MUST_USE bool feldman_sum_contributions(const struct feldman_plan *plan, unsigned self,
                                        const struct span parts[static NODE_SLOTS],
                                        struct reshare_result *out);

/* A share_ops.deal, once the private key has been read. `x` is NULL if that has failed. */
MUST_USE bool feldman_deal(const struct sharing *sharing, const struct group_scalar *x,
                           struct dealt *out, struct error *err);
/* The private key, from the shares of `set`. False unless it fits the public key. */
MUST_USE bool feldman_interpolate(const struct sharing *sharing, node_set set,
                                  const struct span shares[static NODE_SLOTS],
                                  struct group_scalar *x);

/* The other fields of struct share_ops. The last three are in heal.c. */
MUST_USE bool feldman_share_is_valid(const struct sharing *sharing, unsigned index,
                                     struct span share);
MUST_USE bool feldman_draw_deltas(const struct sharing *sharing, unsigned self,
                                  struct buffer deltas[static NODE_SLOTS]);
MUST_USE bool feldman_apply_deltas(const struct sharing *parent, unsigned self, struct span share,
                                   const struct span deltas[static NODE_SLOTS],
                                   struct reshare_result *out);
MUST_USE bool feldman_heal_mask(const struct public_key *key, struct buffer *pad);
MUST_USE bool feldman_heal_contribution(const struct healing *healing, unsigned self,
                                        struct span share,
                                        const struct span sent[static NODE_SLOTS],
                                        const struct span received[static NODE_SLOTS],
                                        struct buffer *donation);
MUST_USE bool feldman_recover(const struct healing *healing,
                              const struct span donations[static NODE_SLOTS], struct buffer *share);

#define FELDMAN_SHARE_OPS                                                                          \
    .share_is_valid = feldman_share_is_valid, .draw_deltas = feldman_draw_deltas,                  \
    .apply_deltas = feldman_apply_deltas, .heal_mask = feldman_heal_mask,                          \
    .heal_contribution = feldman_heal_contribution, .recover = feldman_recover
