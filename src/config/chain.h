/*
 * A cluster's policies, each signed by the admins of the one before and by its own. Version 0 is
 * implicit: one admin, whose pin is the cluster's id.
 */
#pragma once

#include "config/manifest.h"

/* So that a role file stays within FILE_MAX. The dealer enforces it. */
#define CHAIN_BYTES_MAX ((size_t)512 << 10)

/* Set `cluster`, and leave the rest zero. */
struct chain {
    struct id cluster;
    struct policy *newest;    /* NULL at version 0. A key file lacks the older ones. */
    struct manifest manifest; /* of the newest, as far as it has arrived */
};

uint64_t chain_version(const struct chain *chain);
/* Of the newest policy. At version 0 it is the cluster's id. */
const struct id *chain_hash(const struct chain *chain);
/* NULL for version 0, and for one that the chain lacks. */
const struct policy *chain_policy(const struct chain *chain, uint64_t version);
/* Whether the chain has another policy of this version. */
bool chain_contradicts(const struct chain *chain, uint64_t version, const struct id *hash);
bool chain_has_manifest(const struct chain *chain);

/* These describe the newest policy, version 0 too. */
void chain_terms(const struct chain *chain, struct policy_terms *terms);
unsigned chain_quorum(const struct chain *chain);
bool chain_has_link_keys(const struct chain *chain);
/* NULL if the pin is no admin's, or no issuer's. */
const char *chain_admin_name(const struct chain *chain, const struct id *pin);
const struct policy_issuer *chain_issuer(const struct chain *chain, const struct id *pin);

/*
 * Whether the policy may come next. Fails with ERROR_CONFLICT if it follows another policy, and
 * with ERROR_DENIED if it lacks signatures.
 */
MUST_USE bool chain_accepts(const struct chain *chain, const struct policy *next,
                            struct error *err);
/* The same, by a list of signatures of its proposal_hash. */
MUST_USE bool chain_accepts_proposal(const struct chain *chain, const struct policy *next,
                                     struct span signatures, struct error *err);
/* Takes over a policy that the chain accepts, and forgets the manifest. */
void chain_append(struct chain *chain, struct policy *next);
/* Parses, checks and appends. */
MUST_USE bool chain_extend(struct chain *chain, struct span encoded, struct error *err);

/* A blob with a blob for each policy, oldest first. */
void put_chain(struct buffer *out, const struct chain *chain, bool newest_only);
/*
 * Into a chain at version 0. Only a file that is trusted as a whole may begin after version 1, and
 * its first policy is then taken unchecked.
 */
MUST_USE bool get_chain(struct reader *in, struct chain *chain, bool may_begin_late,
                        struct error *err);
/* Without the manifest. */
MUST_USE bool chain_copy(struct chain *to, const struct chain *from, struct error *err);
/* Leaves it at version 0. */
void chain_free(struct chain *chain);
