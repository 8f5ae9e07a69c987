/* What every signer checks before it signs a proposal. Nothing here changes the cluster. */
#pragma once

#include "dealer/changes/removal.h"
#include "dealer/changes/roster_edit.h"
#include "dealer/policy/proposal.h"

#define REMAKE "; ask for a new proposal"

/* What a proposed entry would do, by the survey. */
struct entry_review {
    const struct entry *in_force;  /* the same change, if the nodes have it already */
    const struct survey_item *key; /* of a grant */
    struct client_entry client;
    struct removal removal;
};

/* For a roster it fills in edit->after and the advice. */
MUST_USE bool review_entry(struct roster_edit *edit, const struct entry *entry,
                           struct entry_review *review, struct error *err);

/* The checks that need no node: signatures, listed entries, the roster and the sealing key. */
MUST_USE bool review_policy(const struct cluster *cluster, const struct proposal *proposal,
                            struct error *err);
/*
 * Compares the manifest and the roster with what the nodes report. `ending` gets a line for each
 * later key or client that it lacks, and that will end because its signer leaves.
 */
MUST_USE bool review_manifest(struct cluster *cluster, const struct proposal *proposal,
                              struct buffer *ending, struct error *err);
