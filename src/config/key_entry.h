/* The config's entries for keys and their clients. See docs/protocols.md, "Config". */
#pragma once

#include "config/entry.h"
#include "config/names.h"
#include "crypto/scheme.h"

/* The dealer enforces these, since nodes must take whatever the admin has signed. */
#define CLUSTER_KEYS_MAX 4096
#define CLUSTER_CLIENTS_MAX 16384

/* The spans point into the entry that this was decoded from. */
struct key_entry {
    struct id id;
    uint64_t generation;
    char name[NAME_SIZE];
    const struct scheme *scheme;
    unsigned threshold;
    struct span public_key; /* for public_key_decode */
    struct span spki;       /* the same key as X.509 has it, with any RSA-PSS restrictions */
    struct span sealed_rejection_secret; /* RSA only; see identity_seal */
    struct key_owner owner;
};

/* These bits are stored. Only append. */
enum right {
    RIGHT_SIGN = 1,
    RIGHT_DECRYPT = 2,
};

struct client_entry {
    struct id pin;
    uint64_t generation;
    struct id key_id;
    char name[NAME_SIZE];
    unsigned rights;
    uint32_t rate; /* requests a second on each node; 0 is no limit */
};

void put_key_body(struct buffer *body, const struct key_entry *key);
struct entry *key_entry_sign(const struct key_entry *key, const struct identity *admin,
                             struct error *err);
MUST_USE bool key_entry_decode(struct key_entry *key, const struct entry *entry, struct error *err);
/* Whether the two have one public key, with the same restrictions. */
bool key_entry_same_key(const struct key_entry *a, const struct key_entry *b);
/* The public key, in Hermes's library context, or NULL. The caller frees it. */
EVP_PKEY *key_entry_to_openssl(const struct key_entry *key);

void put_client_body(struct buffer *body, const struct client_entry *client);
struct entry *client_entry_sign(const struct client_entry *client, const struct identity *admin,
                                struct error *err);
MUST_USE bool client_entry_decode(struct client_entry *client, const struct entry *entry,
                                  struct error *err);

struct entry *tombstone_sign(const struct id *subject, uint64_t generation,
                             const struct identity *admin, struct error *err);
