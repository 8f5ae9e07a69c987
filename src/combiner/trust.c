#include "combiner/trust.h"

#include <stdlib.h>

static void forget_older_policies(struct chain *chain)
{
    if (chain->newest == NULL)
        return;
    chain_free(&(struct chain){.newest = chain->newest->older});
    chain->newest->older = NULL;
}

bool trust_init(struct trust *trust, const struct credentials *credentials, struct error *err)
{
    *trust = (struct trust){.roster_entry = entry_parse(credentials->roster_entry->encoded, err),
                            .roster = credentials->roster};
    bool ok = trust->roster_entry != NULL && chain_copy(&trust->chain, &credentials->chain, err);
    forget_older_policies(&trust->chain);
    return ok;
}

void trust_free(struct trust *trust)
{
    free(trust->roster_entry);
    chain_free(&trust->chain);
}

static bool take_due_roster(struct trust *trust, struct error *err)
{
    if (trust->is_roster_due &&
        !roster_of_policy(&trust->roster, &trust->roster_entry, trust->chain.newest, err))
        return false;
    trust->is_roster_due = false;
    return true;
}

static bool names_newest_policy(const struct entry *entry, const struct chain *chain)
{
    return entry->origin.signer == SIGNER_FIRST_ADMIN
               ? chain->newest == NULL
               : id_equal(&entry->origin.policy, chain_hash(chain));
}

bool trust_offer_roster(struct trust *trust, struct span offered, bool *is_foreign,
                        struct error *err)
{
    if (offered.len == 0)
        return true;
    struct entry *entry = entry_parse(offered, err);
    if (entry == NULL)
        return false;
    bool can_verify = names_newest_policy(entry, &trust->chain);
    *is_foreign |= !can_verify && entry_beats(entry, trust->roster_entry);
    free(entry);
    return !can_verify ||
           (take_due_roster(trust, err) && roster_upgrade(&trust->roster, &trust->roster_entry,
                                                          offered, &trust->chain, NULL, err));
}

/* No dealer makes a longer chain, but a retired quorum could go on signing a fork for ever. */
static bool has_room_for(const struct trust *trust, const struct policy *policy, struct error *err)
{
    return trust->bytes_taken + policy->encoded.len <= CHAIN_BYTES_MAX ||
           FAIL(err, ERROR_DENIED, "its chain of policies is longer than any can be");
}

static bool take_policy(struct trust *trust, struct span encoded, struct error *err)
{
    struct policy *policy = policy_parse(encoded, err);
    bool is_known = policy != NULL && policy->terms.version <= chain_version(&trust->chain);
    if (policy == NULL || is_known || !has_room_for(trust, policy, err) ||
        !chain_accepts(&trust->chain, policy, err)) {
        free(policy);
        return is_known;
    }
    chain_append(&trust->chain, policy);
    forget_older_policies(&trust->chain);
    trust->bytes_taken += encoded.len;
    trust->is_roster_due = true;
    return true;
}

bool trust_take_exchange(struct trust *trust, const struct policy_exchange *theirs,
                         struct error *err)
{
    bool is_foreign = false;
    if (theirs->policy.len > 0 && !take_policy(trust, theirs->policy, err))
        return false;
    return !id_equal(&theirs->head.hash, chain_hash(&trust->chain)) ||
           (take_due_roster(trust, err) &&
            trust_offer_roster(trust, theirs->roster, &is_foreign, err));
}
