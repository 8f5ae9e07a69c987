/* For --ensure with --proposal: what that file proposes, if it was made under the newest policy. */
#pragma once

#include "dealer/cluster/session.h"

/* False if it is no such proposal, or one of another kind. */
bool ensure_proposed_client(const struct cluster *cluster, const struct arguments *arguments,
                            struct client_entry *client);
bool ensure_proposed_deletion(const struct cluster *cluster, const struct arguments *arguments,
                              const struct survey_item *key);
/* Only the admins' and issuers' names, pins and limits, the quorum and the settings may be read. */
bool ensure_proposed_terms(const struct cluster *cluster, const struct arguments *arguments,
                           struct policy_terms *terms);
/* Reports that there is nothing to do, since the proposal is written already. */
void ensure_keep_proposal(const struct arguments *arguments);
