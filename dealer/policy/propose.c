#include "dealer/policy/propose.h"

#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"

#include <inttypes.h>
#include <stdio.h>

static admin_set signers_under(const struct proposal *proposal, const struct policy_terms *terms)
{
    return proposal->policy != NULL
               ? policy_signers(terms, proposal->policy->signatures, &proposal->policy->hash)
               : policy_signers(terms, proposal->entry->signatures, &proposal->entry->content_hash);
}

static bool has_quorum_of(const struct proposal *proposal, const struct policy_terms *terms)
{
    return policy_is_quorum(terms, signers_under(proposal, terms));
}

bool proposal_is_signed(const struct proposal *proposal, const struct chain *chain)
{
    struct policy_terms present;
    chain_terms(chain, &present);
    return has_quorum_of(proposal, &present) &&
           (proposal->policy == NULL || has_quorum_of(proposal, &proposal->policy->terms));
}

static bool has_all(const struct proposal *proposal, const struct policy_terms *terms,
                    const struct signers *signers)
{
    return (signers_among(signers, terms) & ~signers_under(proposal, terms)) == 0;
}

bool proposal_awaits_others(const struct proposal *proposal, const struct cluster *cluster)
{
    struct policy_terms present;
    chain_terms(&cluster->credentials.chain, &present);
    return !proposal_is_signed(proposal, &cluster->credentials.chain) &&
           has_all(proposal, &present, &cluster->signers) &&
           (proposal->policy == NULL ||
            has_all(proposal, &proposal->policy->terms, &cluster->signers));
}

static void print_signers_under(const struct proposal *proposal, const struct policy_terms *terms)
{
    char names[ADMIN_LIST_SIZE];
    admin_set signers = signers_under(proposal, terms);
    printf("Of the admins of policy %" PRIu64 " it is signed by %s", terms->version,
           policy_admin_names(terms, signers, names));
    if (policy_is_quorum(terms, signers))
        puts(", which is a quorum.");
    else
        printf(", and needs %u more of %s.\n",
               terms->quorum - (unsigned)__builtin_popcount(signers),
               policy_admin_names(terms, ~signers, names));
}

void proposal_print_signers(const struct proposal *proposal, const struct chain *chain)
{
    struct policy_terms present;
    chain_terms(chain, &present);
    print_signers_under(proposal, &present);
    if (proposal->policy != NULL)
        print_signers_under(proposal, &proposal->policy->terms);
}

bool propose(const struct cluster *cluster, const struct arguments *arguments,
             const struct proposal *proposal, struct error *err)
{
    const char *path = arguments->value[FLAG_PROPOSAL];
    struct buffer pem = {0};
    bool ok = output_check_flag(arguments, FLAG_PROPOSAL, err) &&
              proposal_encode(proposal, &pem, err) &&
              output_prepare(path, buffer_span(&pem), has_flag(arguments, FLAG_FORCE), err) &&
              output_publish(err);
    buffer_free(&pem);
    if (!ok)
        return false;
    printf("Wrote the proposal %s. Nothing changes before 'hermes-dealer approve %s'.\n", path,
           path);
    proposal_print_signers(proposal, &cluster->credentials.chain);
    result_text("proposal", path);
    return true;
}

bool propose_entry(const struct cluster *cluster, const struct arguments *arguments,
                   const struct entry *entry, struct error *err)
{
    struct proposal proposal = {.chain.cluster = cluster->credentials.chain.cluster,
                                .entry = entry_parse(entry->encoded, err)};
    bool ok = proposal.entry != NULL && propose(cluster, arguments, &proposal, err);
    proposal_free(&proposal);
    return ok;
}
