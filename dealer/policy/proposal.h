/*
 * A proposal: an entry or a policy that still lacks signatures. All else in the file is proved by
 * the hashes in that policy or its parents, so there is nothing unsigned to trust.
 */
#pragma once

#include "config/chain.h"
#include "dealer/policy/entry_set.h"

#define PROPOSAL_LABEL "HERMES PROPOSAL"

/* Starts as {0}, and owns its parts. It has either an entry or a policy. */
struct proposal {
    /* Of an entry, just the cluster. Of a policy, those before it and the parent's manifest. */
    struct chain chain;
    struct entry *entry;
    struct policy *policy;
    struct buffer endorsements; /* its signers' signatures of its proposal_hash */
    struct table listed;        /* the entries that the policy's manifest lists */
    struct manifest manifest;   /* made from them */
};

MUST_USE bool proposal_encode(const struct proposal *proposal, struct buffer *pem,
                              struct error *err);
/* Checks that the parts fit together, but not who signed. Free it even after a failure. */
MUST_USE bool proposal_decode(struct span text, struct proposal *proposal, struct error *err);
MUST_USE bool proposal_load(const char *path, struct proposal *proposal, struct error *err);
void proposal_free(struct proposal *proposal);
