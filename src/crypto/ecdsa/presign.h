/*
 * One member's arithmetic for a batch of ECDSA presignatures, among 2t + 1 members for t + 1
 * signers. With the key x, the inverse nonce a, and one challenge e for the batch, the rounds
 * carry:
 *
 *     1  shares of random a, a', a'', b and e; between signers, masks
 *     2  shares of the products w = a b, w' = a' b, z = a x and z' = a'' x
 *     3  w, opened
 *     4  e, opened: only now, when round 3 has shown that every member's products are fixed
 *     5  rho = e a + a' and rho' = e a + a'', opened
 *     6  sigma = e w + w' - rho b and tau = e z + z' - rho' x, which must open to 0, and
 *        R_i = (b_i / (D w)) G; to the signers only
 *
 * A round's messages exist only once the previous round has been checked, from every member.
 * See docs/protocols.md, "Presigning".
 */
#pragma once

#include "crypto/ecdsa/open_shares.h"

#define PRESIGN_ROUNDS 6
/* In a round's output, the slot of a message that all of its receivers get. */
#define PRESIGN_TO_ALL 0

struct batch_plan {
    const struct curve *curve;
    unsigned threshold;
    node_set members;
    node_set signers;
    unsigned count;
};

/* This member's shares for one presignature. */
struct presign_shares {
    struct scalar a, a1, a2, b; /* a1 is a' and a2 is a'' */
    struct scalar w, w1, z, z1;
    struct scalar nonce;          /* b_i / (D w) */
    struct scalar mask_u, mask_v; /* those sent minus those received */
};

/* It takes presigning_size bytes, all secret. */
struct presigning {
    struct batch_plan plan;
    unsigned self;
    node_set malformed; /* after a failure, the members whose message did not parse */
    struct opening opening;
    struct scalar x;
    struct scalar e; /* a share, until round 4 opens it */
    struct presign_shares shares[];
};

MUST_USE bool batch_plan_check(const struct batch_plan *plan, struct error *err);
size_t presigning_size(const struct batch_plan *plan);
/* The members who get this round. */
node_set presign_receivers(const struct batch_plan *plan, unsigned round);

/* Writes round 1. */
MUST_USE bool presign_begin(struct presigning *state, const struct batch_plan *plan, unsigned self,
                            struct span share, struct buffer out[static NODE_SLOTS],
                            struct error *err);
/* Checks one of rounds 1 to 5 and writes the next. On failure, send nothing and wipe it all. */
MUST_USE bool presign_step(struct presigning *state, unsigned round,
                           const struct span in[static NODE_SLOTS],
                           struct buffer out[static NODE_SLOTS], struct error *err);
/* A signer checks round 6, and appends the presignatures: each is r, u_i and v_i. */
MUST_USE bool presign_finish(struct presigning *state, const struct span in[static NODE_SLOTS],
                             struct buffer *presignatures, struct error *err);
