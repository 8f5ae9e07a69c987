/* Writing --proposal, and telling whose signatures it lacks. */
#pragma once

#include "dealer/cluster/session.h"
#include "dealer/policy/proposal.h"

/* Writes it, with any other file that is prepared. */
MUST_USE bool propose(const struct cluster *cluster, const struct arguments *arguments,
                      const struct proposal *proposal, struct error *err);
MUST_USE bool propose_entry(const struct cluster *cluster, const struct arguments *arguments,
                            const struct entry *entry, struct error *err);

/* Whether it has all the signatures that it needs to follow the chain. */
bool proposal_is_signed(const struct proposal *proposal, const struct chain *chain);
/* Prints who has signed, and who still may. */
void proposal_print_signers(const struct proposal *proposal, const struct chain *chain);
/* Whether it lacks signatures, but none that this command's admins could add. */
bool proposal_awaits_others(const struct proposal *proposal, const struct cluster *cluster);
