#include "dealer/ensure/proposals.h"

#include "dealer/cli/result.h"
#include "dealer/ensure/files.h"
#include "dealer/policy/proposal.h"

static bool load(const struct cluster *cluster, const struct arguments *arguments,
                 struct proposal *proposal)
{
    const char *path = arguments->value[FLAG_PROPOSAL];
    struct error ignored;
    return cluster->is_proposing && ensure_finds_file(arguments, path) &&
           proposal_load(path, proposal, &ignored) &&
           id_equal(proposal->policy != NULL ? &proposal->policy->terms.parent
                                             : &proposal->entry->origin.policy,
                    chain_hash(&cluster->credentials.chain));
}

bool ensure_proposed_client(const struct cluster *cluster, const struct arguments *arguments,
                            struct client_entry *client)
{
    struct proposal proposal = {0};
    struct error ignored;
    /* If the nodes know its subject and not its name, it was applied and then revoked. */
    bool found = load(cluster, arguments, &proposal) && proposal.entry != NULL &&
                 proposal.entry->kind == ENTRY_CLIENT &&
                 table_find(&cluster->survey.items, &proposal.entry->subject) == NULL &&
                 client_entry_decode(client, proposal.entry, &ignored);
    proposal_free(&proposal);
    return found;
}

bool ensure_proposed_deletion(const struct cluster *cluster, const struct arguments *arguments,
                              const struct survey_item *key)
{
    struct proposal proposal = {0};
    bool found = load(cluster, arguments, &proposal) && proposal.entry != NULL &&
                 proposal.entry->kind == ENTRY_TOMBSTONE &&
                 id_equal(&proposal.entry->subject, &key->subject) &&
                 proposal.entry->generation > key->entry->generation;
    proposal_free(&proposal);
    return found;
}

bool ensure_proposed_terms(const struct cluster *cluster, const struct arguments *arguments,
                           struct policy_terms *terms)
{
    struct proposal proposal = {0};
    bool found = load(cluster, arguments, &proposal) && proposal.policy != NULL;
    if (found)
        *terms = proposal.policy->terms;
    proposal_free(&proposal);
    return found;
}

void ensure_keep_proposal(const struct arguments *arguments)
{
    result_text("proposal", arguments->value[FLAG_PROPOSAL]);
    result_unchanged("%s proposes this, and awaits approval", arguments->value[FLAG_PROPOSAL]);
}
