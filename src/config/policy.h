/* A policy: who the admins and issuers are, and two settings. See docs/custody.md. */
#pragma once

#include "config/names.h"
#include "config/signatures.h"

#define POLICY_FORMAT 1
/* With a roster beside it, it fits the smallest frame. */
#define POLICY_MAX 24000
#define ADMINS_MAX 16
#define ISSUERS_MAX 32
#define MANIFEST_PAGES_MAX 64
/* A bit for each position in a policy's list of admins. */
typedef unsigned admin_set;
#define ADMIN_LIST_SIZE (ADMINS_MAX * (NAME_SIZE + 2))

struct policy_admin {
    char name[NAME_SIZE];
    struct id pin;
    struct span sealed_key; /* the secret half of `sealing_key`, sealed to the pin */
};

struct policy_issuer {
    char name[NAME_SIZE];
    struct id pin;
    char prefix[NAME_SIZE];
    uint32_t keys_max;
};

struct policy_terms {
    uint64_t version;
    struct id parent; /* for version 1, the cluster's id */
    unsigned quorum;
    unsigned admin_count;
    struct policy_admin admins[ADMINS_MAX];
    unsigned issuer_count;
    struct policy_issuer issuers[ISSUERS_MAX];
    bool link_keys;
    bool backups;
    struct id sealing_key;         /* X25519 */
    struct span sealed_parent_key; /* the parent's secret, sealed to `sealing_key` */
    struct span roster;            /* the entry in force when the policy was made */
    unsigned page_count;
    struct id pages[MANIFEST_PAGES_MAX]; /* the hashes of its manifest's pages */
};

/* Immutable, and one allocation: release it with free(). */
struct policy {
    struct policy_terms terms;
    struct id hash;          /* of the terms, and so without the signatures */
    struct id proposal_hash; /* signed to announce the policy, which does not let anyone apply it */
    struct span signatures;
    struct span encoded;
    struct policy *older; /* in a chain */
    uint8_t storage[];
};

/* With no signature. It refuses terms that make no sense, and names the cause. */
struct policy *policy_draft(const struct policy_terms *terms, struct error *err);
/* A copy with one more signature. */
struct policy *policy_add_signature(const struct policy *policy, const struct identity *admin,
                                    struct error *err);
/* Appends its encoding with no signature. */
void put_unsigned_policy(struct buffer *out, const struct policy *policy);
/* Does not check the signatures. */
struct policy *policy_parse(struct span encoded, struct error *err);

/* These give NULL if there is none. */
const struct policy_admin *policy_find_admin(const struct policy_terms *terms,
                                             const struct id *pin);
const struct policy_issuer *policy_find_issuer(const struct policy_terms *terms,
                                               const struct id *pin);
/* The admins who have a right signature of the hash in the list. */
admin_set policy_signers(const struct policy_terms *terms, struct span signatures,
                         const struct id *hash);
bool policy_is_quorum(const struct policy_terms *terms, admin_set admins);
/* Writes "ana, ben", or "none", and returns `text`. */
const char *policy_admin_names(const struct policy_terms *terms, admin_set admins,
                               char text[static ADMIN_LIST_SIZE]);
