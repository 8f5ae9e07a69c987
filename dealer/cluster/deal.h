/*
 * A deal: an epoch without a parent, made from the whole key, under a new generation of the key
 * entry. See docs/protocols.md, "Epochs".
 */
#pragma once

#include "config/key_source.h"
#include "crypto/feldman/group.h"
#include "crypto/share_ops.h"
#include "dealer/cluster/session.h"
#include "protocol/epoch_record.h"

/* Starts as {0}. */
struct deal {
    struct record *record;
    struct dealt dealt;
    enum key_source source; /* of a new key; set it before deal_prepare */
};

/*
 * Signs the key entry and splits the key for the reachable nodes, without sending anything.
 * `before` is the key that this deal renews, or NULL for a new one.
 */
MUST_USE bool deal_prepare(struct deal *deal, struct cluster *cluster, const EVP_PKEY *secret,
                           const char *name, unsigned threshold, const struct survey_item *before,
                           struct error *err);
/* Fails if a node that is up runs a release that cannot hold such a key. */
MUST_USE bool deal_check_releases(const struct cluster *cluster, const struct scheme *scheme,
                                  struct error *err);
/* A random id. An issuer's follows from its name and a nonce, which `owner` gets. */
MUST_USE bool deal_new_key_id(const struct cluster *cluster, enum key_source source,
                              struct id *key_id, struct key_owner *owner, struct error *err);
/* For a key that the nodes have generated. The shares stay empty: each node has its own. */
MUST_USE bool deal_prepare_generated(struct deal *deal, struct cluster *cluster,
                                     const struct id *key_id, const struct key_owner *owner,
                                     const char *name, const struct group *group,
                                     struct span commitments, struct error *err);
/* Returns once a quorum has adopted the epoch. */
MUST_USE bool deal_deliver(struct deal *deal, struct cluster *cluster, struct error *err);
void deal_free(struct deal *deal);

/* Says how many failures the epoch's set-up survives. */
void deal_print_tolerance(const struct epoch *epoch);
/* True if the secret is the private half of this key. */
bool deal_key_matches(const EVP_PKEY *secret, const struct key_entry *key);
