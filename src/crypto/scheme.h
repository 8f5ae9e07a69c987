/* A way of sharing a key. It has only what needs no share; share_ops.h has the rest. */
#pragma once

#include "base/node_set.h"
#include "crypto/public_key.h"

/* These numbers are stored. Only append. */
enum mode {
    MODE_D_RSA = 1,
    MODE_T_RSA = 2,
    MODE_ECDSA = 3,
    MODE_ED25519 = 4,
    MODE_COUNT,
};

/* The public side of one epoch. */
struct sharing {
    const struct public_key *key;
    unsigned threshold;
    node_set members;
    struct span commitments;
};

struct scheme {
    enum mode mode;
    enum key_family family;
    const char *name;
    /* Every member's share is needed, so no other node can ever hold the epoch. */
    bool is_additive;
    /* If liars have pushed a share to the edge of its range, each failed heal leaks a bit of it. */
    bool heal_can_leak;
    /* Signing goes on only while 2k - 1 holders are up. */
    bool needs_honest_majority;

    /*
     * From the answers of exactly `threshold` nodes, appends the e-th root of x if it verifies.
     * T-RSA takes the answers of `short_ones` to have the short form. NULL for the other key types,
     * whose answers go to ecdsa/sign.h and ed25519/frost.h.
     */
    enum combined (*combine_var)(const struct public_key *key, struct span x, node_set set,
                                 node_set short_ones, const struct span answers[static NODE_SLOTS],
                                 struct buffer *root);
};

extern const struct scheme scheme_d_rsa;
extern const struct scheme scheme_t_rsa;
extern const struct scheme scheme_ecdsa;
extern const struct scheme scheme_ed25519;

/* NULL for an unknown mode. */
const struct scheme *scheme_of(enum mode mode);
/* Whether the programs of version 0.1.0 know it. */
bool scheme_is_in_0_1_0(const struct scheme *scheme);
/* How many holders it takes to go on using a key. */
unsigned scheme_nodes_to_use(const struct scheme *scheme, unsigned threshold);
/* Whether a key of this scheme, which is not one of RSA's, can be generated on so many nodes. */
MUST_USE bool scheme_check_generation(const struct scheme *scheme, unsigned nodes,
                                      unsigned threshold, struct error *err);
/* The scheme for a key on `nodes` nodes. NULL if there is none, and the error says why. */
const struct scheme *scheme_choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err);
/* A member's work in one reshare, in units of one RSA-2048 commitment. */
size_t sharing_reshare_cost(const struct scheme *scheme, const struct sharing *sharing);
