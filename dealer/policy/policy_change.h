/* Making, signing and applying the next policy. See docs/custody.md. */
#pragma once

#include "dealer/cluster/session.h"
#include "dealer/policy/proposal.h"

/* What the commands that change the policy share: begin, edit `terms`, commit, end. */
struct policy_edit {
    const struct arguments *arguments; /* set these two, and leave the rest zero */
    bool stores_newest; /* in the signers' files, where it would otherwise refuse older ones */
    struct cluster cluster;
    struct policy_terms terms;
    struct identity issuer; /* written to --out, if that is given */
    struct encryption encryption;
    struct proposal proposal;
};

/* Locks the cluster unless this is a proposal, and starts `terms` as a copy of the newest. */
MUST_USE bool policy_edit_begin(struct policy_edit *edit, struct error *err);
/* With --ensure, says so if `terms` are in force, or are those of the file of --proposal. */
bool policy_edit_is_needless(const struct policy_edit *edit);
/* Signs the next policy, and applies or proposes it. */
MUST_USE bool policy_edit_commit(struct policy_edit *edit, struct error *err);
/* Frees, and gives the exit status. */
int policy_edit_end(struct policy_edit *edit, bool ok);

/* Adds the newest policy's version and hash to the result. */
void policy_report(const struct chain *chain);
/* Adds what a manifest must list: the nodes' entries, and those of the records that they hold. */
MUST_USE bool policy_gather_entries(struct cluster *cluster, struct table *set, struct error *err);
/* Fails unless enough nodes are up for a policy change, and all of those can read one. */
MUST_USE bool policy_check_nodes(struct cluster *cluster, const struct arguments *arguments,
                                 struct error *err);
/* Fails if the chain would outgrow a role file, or an issuer's name had another prefix. */
MUST_USE bool policy_check_history(const struct chain *chain, const struct policy *next,
                                   struct error *err);
/* With each signer who is an admin of the policy or of its parent. */
MUST_USE bool policy_sign(const struct cluster *cluster, struct proposal *proposal,
                          struct error *err);
/* Stores the chain in the signers' files, and prints its hash, if some file lacks it. */
MUST_USE bool policy_store_newest(struct cluster *cluster, struct error *err);
/* Brings a fully signed policy to the nodes, and then to the signers' files. */
MUST_USE bool policy_apply(struct cluster *cluster, const struct arguments *arguments,
                           const struct proposal *proposal, struct error *err);
