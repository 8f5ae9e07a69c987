#include "config/authority.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_signed_by_first_admin(const struct entry *entry, const struct chain *chain)
{
    return entry->origin.signer == SIGNER_FIRST_ADMIN &&
           identity_verify(&chain->cluster, &entry->content_hash, entry->signatures.data);
}

/* No other signature may ride along, or anyone could make new encodings of the entry. */
static bool is_signed_by_quorum(const struct entry *entry, const struct policy *policy)
{
    return id_equal(&entry->origin.policy, &policy->hash) &&
           signatures_count(entry->signatures) == policy->terms.quorum &&
           policy_is_quorum(&policy->terms, policy_signers(&policy->terms, entry->signatures,
                                                           &entry->content_hash));
}

static bool is_revocation_by_admin(const struct entry *entry, const struct policy *policy)
{
    return entry->kind == ENTRY_TOMBSTONE && !id_is_zero(&entry->pin) &&
           signatures_count(entry->signatures) == 1 &&
           policy_signers(&policy->terms, entry->signatures, &entry->content_hash) != 0;
}

static bool has_prefix(const struct entry *entry, const char *prefix)
{
    struct key_entry key;
    struct error ignored;
    return key_entry_decode(&key, entry, &ignored) &&
           strncmp(key.name, prefix, strlen(prefix)) == 0;
}

/* Parsing has checked that the key's id follows from the owner's name and the nonce. */
static bool is_signed_by_owner(const struct entry *entry, const struct policy *policy)
{
    if (signatures_count(entry->signatures) != 1)
        return false;
    struct id pin = signatures_pin(entry->signatures, 0);
    const struct policy_issuer *issuer = policy_find_issuer(&policy->terms, &pin);
    return issuer != NULL && strcmp(issuer->name, entry->origin.owner.name) == 0 &&
           (entry->kind != ENTRY_KEY || has_prefix(entry, issuer->prefix)) &&
           signatures_verify(entry->signatures, 0, &entry->content_hash);
}

static bool is_signed_under(const struct entry *entry, const struct policy *policy)
{
    switch (entry->origin.signer) {
    case SIGNER_QUORUM:
        return is_signed_by_quorum(entry, policy);
    case SIGNER_ADMIN:
        return is_revocation_by_admin(entry, policy);
    case SIGNER_ISSUER:
        return is_signed_by_owner(entry, policy);
    default:
        return false;
    }
}

bool entry_is_listed(const struct entry *entry, const struct chain *chain)
{
    struct id digest;
    return entry_digest(entry, &digest) && manifest_lists(&chain->manifest, &digest);
}

/* A tombstone's digest leaves out its signatures, so they must be right under some policy. */
static bool is_carried_over(const struct entry *entry, const struct chain *chain)
{
    if (!entry_is_listed(entry, chain))
        return false;
    if (entry->kind != ENTRY_TOMBSTONE || entry->origin.signer == SIGNER_FIRST_ADMIN)
        return true;
    const struct policy *policy = chain->newest->older;
    while (policy != NULL && !is_signed_under(entry, policy))
        policy = policy->older;
    return policy != NULL;
}

bool entry_is_valid(const struct entry *entry, const struct chain *chain, struct error *err)
{
    const struct policy *policy = chain->newest;
    if (policy == NULL)
        return is_signed_by_first_admin(entry, chain) ||
               FAIL(err, ERROR_DENIED, "a config entry is not signed by this cluster's admin");
    return span_equal_var(entry->encoded, policy->terms.roster) || is_carried_over(entry, chain) ||
           is_signed_under(entry, policy) ||
           FAIL(err, ERROR_DENIED, "a config entry lacks the signatures that the policy requires");
}

static unsigned tombstone_rank(const struct entry *tombstone, const struct chain *chain)
{
    if (is_signed_under(tombstone, chain->newest))
        return tombstone->origin.signer == SIGNER_QUORUM ? 3 : 2;
    return is_carried_over(tombstone, chain) ? 1 : 0;
}

bool entry_outranks(const struct entry *challenger, const struct entry *holder,
                    const struct chain *chain)
{
    if (chain->newest == NULL || holder == NULL || challenger->kind != ENTRY_TOMBSTONE ||
        holder->kind != ENTRY_TOMBSTONE || span_equal_var(challenger->encoded, holder->encoded))
        return entry_beats(challenger, holder);
    unsigned rank = tombstone_rank(challenger, chain);
    unsigned to_beat = tombstone_rank(holder, chain);
    return rank != to_beat ? rank > to_beat : entry_beats(challenger, holder);
}

bool tombstone_is_orphaned(const struct entry *entry, const struct chain *chain)
{
    const struct policy *parent = chain->newest != NULL ? chain->newest->older : NULL;
    return entry->kind == ENTRY_TOMBSTONE && parent != NULL && tombstone_rank(entry, chain) == 0 &&
           is_signed_under(entry, parent);
}

bool issuer_owns(const struct policy_issuer *issuer, const struct key_entry *key)
{
    return strcmp(key->owner.name, issuer->name) == 0 &&
           strncmp(key->name, issuer->prefix, strlen(issuer->prefix)) == 0;
}

bool entry_fits_key(const struct entry *entry, const struct key_entry *key,
                    const struct chain *chain)
{
    if (entry->origin.signer != SIGNER_ISSUER || entry_is_listed(entry, chain))
        return true;
    if (signatures_count(entry->signatures) != 1)
        return false;
    struct id pin = signatures_pin(entry->signatures, 0);
    const struct policy_issuer *issuer = chain_issuer(chain, &pin);
    return issuer != NULL && issuer_owns(issuer, key);
}

bool roster_may_be_in_force(const struct entry *roster, const struct chain *chain)
{
    const struct policy *policy = chain->newest;
    if (policy == NULL)
        return is_signed_by_first_admin(roster, chain);
    return span_equal_var(roster->encoded, policy->terms.roster) || is_signed_under(roster, policy);
}

struct entry *entry_verify(struct span encoded, const struct chain *chain, struct error *err)
{
    struct entry *entry = entry_parse(encoded, err);
    if (entry == NULL || entry_is_valid(entry, chain, err))
        return entry;
    free(entry);
    return NULL;
}

static admin_set listed_admins(const struct entry *entry, const struct policy_terms *terms)
{
    admin_set admins = 0;
    for (size_t at = 0; at < signatures_count(entry->signatures); at++) {
        struct id pin = signatures_pin(entry->signatures, at);
        const struct policy_admin *admin = policy_find_admin(terms, &pin);
        admins |= admin != NULL ? 1U << (admin - terms->admins) : 0;
    }
    return admins;
}

const char *entry_signer_names(const struct entry *entry, const struct chain *chain,
                               char text[static ADMIN_LIST_SIZE])
{
    enum signer signer = entry->origin.signer;
    if (signer == SIGNER_FIRST_ADMIN)
        return "admin";
    if (signer == SIGNER_ISSUER) {
        (void)snprintf(text, ADMIN_LIST_SIZE, "issuer %s", entry->origin.owner.name);
        return text;
    }
    for (const struct policy *policy = chain->newest; policy != NULL; policy = policy->older) {
        admin_set admins = listed_admins(entry, &policy->terms);
        if (signer == SIGNER_QUORUM ? id_equal(&entry->origin.policy, &policy->hash) : admins != 0)
            return policy_admin_names(&policy->terms, admins, text);
    }
    return "unknown";
}

bool roster_upgrade(struct roster *roster, struct entry **entry, struct span offered,
                    const struct chain *chain, bool *changed, struct error *err)
{
    if (offered.len == 0)
        return true;
    struct entry *candidate = entry_parse(offered, err);
    if (candidate == NULL)
        return false;
    struct roster decoded;
    bool newer = entry_beats(candidate, *entry);
    bool ok = !newer ||
              (entry_is_valid(candidate, chain, err) && roster_decode(&decoded, candidate, err));
    if (!newer || !ok || (chain->newest != NULL && !roster_may_be_in_force(candidate, chain))) {
        free(candidate);
        return ok;
    }
    free(*entry);
    *entry = candidate;
    *roster = decoded;
    if (changed != NULL)
        *changed = true;
    return true;
}

bool roster_of_policy(struct roster *roster, struct entry **entry, const struct policy *policy,
                      struct error *err)
{
    struct entry *own = entry_parse(policy->terms.roster, err);
    if (own == NULL || !roster_decode(roster, own, err)) {
        free(own);
        return false;
    }
    free(*entry);
    *entry = own;
    return true;
}
