/* A key type is one table of operations. Epochs, the store and the dealer see only that. */
#ifndef HERMES_CRYPTO_SCHEME_H
#define HERMES_CRYPTO_SCHEME_H

#include "base/node_set.h"
#include "crypto/public_key.h"

/* These numbers are stored. Only append. */
enum mode {
    MODE_D_RSA = 1,
    MODE_T_RSA = 2,
    MODE_ECDSA = 3,
};

/* The public side of one epoch. */
struct sharing {
    const struct public_key *key;
    unsigned threshold;
    node_set members;
    struct span commitments;
};

/* What a deal produces. Starts as {0}. */
struct dealt {
    struct buffer commitments;
    struct buffer shares[NODE_SLOTS];
};

/* What a member gets from a reshare's deltas. Starts as {0}. */
struct renewal {
    struct buffer share;
    struct buffer commitments; /* the new epoch's; with `needs_all`, only this member's part */
    node_set cheats;           /* on failure, the senders that are to blame */
};

struct healing {
    struct sharing sharing;
    node_set donors; /* exactly `threshold` of them */
    unsigned target;
};

struct scheme {
    enum mode mode;
    enum key_family family;
    const char *name;
    /* Every member's share is needed, so the epoch belongs to those members for good. */
    bool needs_all;
    /*
     * Shares are integers with a range, so a heal of a share that liars have pushed to the edge of
     * that range leaks a bit each time it fails.
     */
    bool heal_can_leak;
    /* It signs with presignatures, which take 2k - 1 nodes to make. It has no `combine`. */
    bool presigns;

    /* Ignores sharing->commitments. */
    bool (*deal)(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err);
    /* Checks the commitments against the public key, and the share against the commitments. */
    bool (*share_is_valid)(const struct sharing *sharing, unsigned index, struct span share);
    /* From the answers of exactly `threshold` nodes, appends the e-th root of x if it verifies. */
    bool (*combine)(const struct public_key *key, struct span x, node_set set,
                    const struct span answers[static NODE_SLOTS], struct buffer *root);

    /* Resharing, among sharing->members. deltas[self] is for the member itself. */
    bool (*draw_deltas)(const struct sharing *sharing, unsigned self,
                        struct buffer deltas[static NODE_SLOTS]);
    bool (*apply_deltas)(const struct sharing *parent, unsigned self, struct span share,
                         const struct span deltas[static NODE_SLOTS], struct renewal *out);

    /* Healing. All three are NULL if the scheme has none. */
    bool (*draw_pad)(const struct public_key *key, struct buffer *pad);
    bool (*donate)(const struct healing *healing, unsigned self, struct span share,
                   const struct span sent[static NODE_SLOTS],
                   const struct span received[static NODE_SLOTS], struct buffer *donation);
    /* Takes the same time whether or not, and why, it rejects the donations. */
    bool (*recover)(const struct healing *healing, const struct span donations[static NODE_SLOTS],
                    struct buffer *share);
};

extern const struct scheme scheme_d_rsa;
extern const struct scheme scheme_t_rsa;
extern const struct scheme scheme_ecdsa;

/* NULL for an unknown mode. */
const struct scheme *scheme_of(enum mode mode);
/* How many holders it takes to go on using a key. */
unsigned scheme_nodes_to_use(const struct scheme *scheme, unsigned threshold);
/* Refuses an EC key on fewer than 2k - 1 nodes. */
MUST_USE bool scheme_check_ecdsa(unsigned nodes, unsigned threshold, struct error *err);
/* The scheme for a key on `nodes` nodes. NULL if there is none, with the reason and the cure. */
const struct scheme *scheme_choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err);

/* For a scheme's deal, first: a threshold of 1 would hand the whole key to every node. */
MUST_USE bool deal_check_threshold(const struct scheme *scheme, const struct sharing *sharing,
                                   struct error *err);
/* For a scheme's deal, last: finds a private key that does not fit its public half. */
MUST_USE bool deal_check_result(const struct scheme *scheme, const struct sharing *sharing,
                                const struct dealt *dealt, struct error *err);
void dealt_free(struct dealt *dealt);

#endif
