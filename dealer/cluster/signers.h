/* The role files that a command acts with: one, or those of several admins. */
#pragma once

#include "dealer/cli/identity_file.h"

struct signer_file {
    const char *path;
    struct identity identity;
    struct encryption encryption;
    uint64_t version; /* of the policy that is stored in it */
};

/* Starts as {0}. Wipe it. */
struct signers {
    size_t count;
    struct signer_file files[SIGNATURES_MAX];
};

/* Reads every --identity. `newest` gets the chain and roster of the one that is furthest ahead. */
MUST_USE bool signers_load(struct signers *signers, struct passins *passins,
                           struct credentials *newest, struct error *err);
/* Those who are admins under these terms. */
admin_set signers_among(const struct signers *signers, const struct policy_terms *terms);
/* The same under the chain's newest policy. */
unsigned signers_admin_count(const struct signers *signers, const struct chain *chain);
/* Fails if an admin or issuer of the newest policy has an older one in its file. */
MUST_USE bool signers_check_fresh(const struct signers *signers, const struct chain *chain,
                                  struct error *err);
/* Rewrites each file that has an older policy than `newest`, and says so. */
MUST_USE bool signers_store_policy(struct signers *signers, const struct credentials *newest,
                                   struct error *err);
/* "Policy 2 has the hash ...", for people to compare. */
void print_policy_hash(const struct chain *chain);
