/* Hand-made entries, deals and requests, from signers who may or may not have the right. */
#pragma once

#include "world/policy.h"

#include "crypto/share_ops.h"

/* Who signs an entry: these admins, or else the issuer. SIGNER_FIRST_ADMIN gives format 1. */
struct sim_signer {
    struct entry_origin origin;
    admin_set admins;
    const struct identity *issuer;
};

struct sim_owned_key {
    struct sim_key *key;
    struct key_owner owner;
};

struct sim_forged_deal {
    struct record *record;
    struct dealt dealt;
};

/* Under the newest policy. */
struct sim_signer sim_as_admins(const struct sim *sim, admin_set admins);
struct sim_signer sim_as_issuer(const struct sim *sim, unsigned issuer,
                                const struct key_owner *owner);

struct entry *sim_forge_grant(struct sim *sim, struct sim_signer signer, const struct id *key_id,
                              const struct id *pin, uint64_t generation);
/* With no pin it deletes the key. */
struct entry *sim_forge_tombstone(struct sim *sim, struct sim_signer signer,
                                  const struct id *key_id, const struct id *pin);
/* sim->roster, with another generation. */
struct entry *sim_forge_roster(struct sim *sim, struct sim_signer signer, uint64_t generation);
/* To all nodes, with threshold 2. */
struct sim_forged_deal sim_forge_deal(struct sim *sim, struct sim_signer signer,
                                      const struct sim_key *key, uint64_t generation);
void sim_forged_deal_free(struct sim_forged_deal *deal);

/* These wait for the answer. A NULL pin stands for a link with a quorum's rights. */
bool sim_request(struct sim *sim, const struct id *pin, unsigned node, enum message_type type,
                 struct buffer *body, struct error *err);
/* Frees the entry. */
bool sim_stores(struct sim *sim, const struct id *pin, unsigned node, struct entry *entry,
                struct error *err);
bool sim_deals(struct sim *sim, const struct id *pin, node_set nodes,
               const struct sim_forged_deal *deal, struct error *err);
/* Whether the node lets the pin use an RSA key. */
bool sim_lets_use(struct sim *sim, const struct id *pin, unsigned node, const struct sim_key *key,
                  struct error *err);

/* A key whose id belongs to the issuer. No node knows it yet. */
struct sim_owned_key sim_owned_key_new(struct sim *sim, unsigned issuer, const char *name,
                                       enum key_family family);
bool sim_issuer_deals(struct sim *sim, const struct sim_owned_key *owned, unsigned issuer,
                      uint64_t generation, node_set nodes, struct error *err);
