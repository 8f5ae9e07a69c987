/* Each scheme's arithmetic on shares. It is apart from struct scheme, which hermes.so links. */
#pragma once

#include "crypto/scheme.h"

/* What a deal produces. Starts as {0}. */
struct dealt {
    struct buffer commitments;
    struct buffer shares[NODE_SLOTS];
};

/* What a member gets from a reshare's deltas. Starts as {0}. */
struct reshare_result {
    struct buffer share;
    struct buffer commitments; /* the new epoch's; with `is_additive`, only this member's part */
    node_set cheats;           /* on failure, the senders that are to blame */
};

struct healing {
    struct sharing sharing;
    node_set donors; /* exactly `threshold` of them */
    unsigned target;
};

struct share_ops {
    /* Ignores sharing->commitments. */
    bool (*deal)(const struct sharing *sharing, const EVP_PKEY *secret, struct dealt *out,
                 struct error *err);
    /* Checks the commitments against the public key, and the share against the commitments. */
    bool (*share_is_valid)(const struct sharing *sharing, unsigned index, struct span share);

    /* Resharing, among sharing->members. deltas[self] is for the member itself. */
    bool (*draw_deltas)(const struct sharing *sharing, unsigned self,
                        struct buffer deltas[static NODE_SLOTS]);
    bool (*apply_deltas)(const struct sharing *parent, unsigned self, struct span share,
                         const struct span deltas[static NODE_SLOTS], struct reshare_result *out);

    /* Healing. All three are NULL if the scheme has none. */
    bool (*heal_mask)(const struct public_key *key, struct buffer *pad);
    bool (*heal_contribution)(const struct healing *healing, unsigned self, struct span share,
                              const struct span sent[static NODE_SLOTS],
                              const struct span received[static NODE_SLOTS],
                              struct buffer *donation);
    /* Its time shows neither whether it rejects the donations, nor why. */
    bool (*recover)(const struct healing *healing, const struct span donations[static NODE_SLOTS],
                    struct buffer *share);

    /*
     * The private key, from the valid shares of `threshold` nodes and the key entry's `spki`. It
     * is checked against sharing->key, and NULL if it does not fit. It is in secret memory if the
     * caller lends that to OpenSSL.
     */
    EVP_PKEY *(*rebuild)(const struct sharing *sharing, node_set set,
                         const struct span shares[static NODE_SLOTS], struct span spki);
    /* What `rebuild` gives is good for `deal` and as a public key, but no file can hold it. */
    bool rebuilds_in_part;
};

extern const struct share_ops share_ops_d_rsa;
extern const struct share_ops share_ops_t_rsa;
extern const struct share_ops share_ops_ecdsa;
extern const struct share_ops share_ops_ed25519;

const struct share_ops *share_ops_of(const struct scheme *scheme);

/* A deal starts with this check: a threshold of 1 would hand the whole key to every node. */
MUST_USE bool deal_check_threshold(const struct scheme *scheme, const struct sharing *sharing,
                                   struct error *err);
/* Writes one of the key's numbers as `len` big-endian bytes. False if it is absent or longer. */
MUST_USE bool private_number(const EVP_PKEY *key, const char *name, uint8_t *out, size_t len);
/* A deal ends with this check, which finds a private key that does not fit its public half. */
MUST_USE bool deal_check_result(const struct scheme *scheme, const struct sharing *sharing,
                                const struct dealt *dealt, struct error *err);
void dealt_free(struct dealt *dealt);
