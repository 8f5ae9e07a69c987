#include "dealer/policy/policy_change.h"
#include "dealer/policy/review.h"
#include "dealer/policy/sealing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DISTRUST "; do not sign it, and ask its proposer"

static const char *kind_name(const struct entry *entry)
{
    static const char *const names[] = {[ENTRY_ROSTER] = "roster",
                                        [ENTRY_KEY] = "key",
                                        [ENTRY_CLIENT] = "client",
                                        [ENTRY_TOMBSTONE] = "deletion or revocation"};
    return names[entry->kind];
}

static bool is_signed_twice(const struct proposal *proposal, size_t at)
{
    const struct policy *policy = proposal->policy;
    struct span endorsements = buffer_span(&proposal->endorsements);
    struct id pin = signatures_pin(policy->signatures, at);
    struct id endorser = signatures_pin(endorsements, at);
    return (chain_admin_name(&proposal->chain, &pin) != NULL ||
            policy_find_admin(&policy->terms, &pin) != NULL) &&
           id_equal(&pin, &endorser) && signatures_verify(policy->signatures, at, &policy->hash) &&
           signatures_verify(endorsements, at, &policy->proposal_hash);
}

static bool check_signatures(const struct proposal *proposal, struct error *err)
{
    bool ok = proposal->endorsements.len == proposal->policy->signatures.len;
    for (size_t at = 0; ok && at < signatures_count(proposal->policy->signatures); at++)
        ok = is_signed_twice(proposal, at);
    return ok || FAIL(err, ERROR_MALFORMED, "it has a wrong signature, so it was altered" REMAKE);
}

/* The survey has verified its own entries under the same policy. */
static bool is_surveyed(const struct cluster *cluster, const struct entry *entry)
{
    const struct survey_item *item = table_find(&cluster->survey.items, &entry->subject);
    return item != NULL && span_equal_var(item->entry->encoded, entry->encoded);
}

/* `sample` gets some key's sealed secret, if there is one. */
static bool check_listed(const struct cluster *cluster, const struct proposal *proposal,
                         struct span *sample, struct error *err)
{
    for (size_t i = 0; i < proposal->listed.count; i++) {
        const struct entry *entry = ((const struct listed_entry *)proposal->listed.rows[i])->entry;
        struct key_entry key;
        if (!is_surveyed(cluster, entry) && !entry_is_valid(entry, &proposal->chain, err))
            return FAIL(err, ERROR_DENIED,
                        "its manifest lists a %s that is not valid under policy %" PRIu64 DISTRUST,
                        kind_name(entry), chain_version(&proposal->chain));
        if (sample->len == 0 && entry->kind == ENTRY_KEY && key_entry_decode(&key, entry, err))
            *sample = key.sealed_rejection_secret;
    }
    return true;
}

/* An incoming admin may know only an older roster, so a newer one passes here. */
static bool check_roster(const struct cluster *cluster, const struct proposal *proposal,
                         struct error *err)
{
    struct entry *roster = entry_parse(proposal->policy->terms.roster, err);
    bool ok = roster != NULL &&
              (roster_may_be_in_force(roster, &proposal->chain) ||
               FAIL(err, ERROR_DENIED, "its roster is not one that the admins signed" DISTRUST)) &&
              (roster->generation >= cluster_roster(cluster)->generation ||
               FAIL(err, ERROR_CONFLICT, "it is stale: the roster has changed since" REMAKE));
    free(roster);
    return ok;
}

static bool check_sealed_keys(const struct cluster *cluster, const struct proposal *proposal,
                              struct span sample, struct error *err)
{
    const struct policy_terms *terms = &proposal->policy->terms;
    for (size_t i = 0; i < cluster->signers.count; i++) {
        const struct identity *admin = &cluster->signers.files[i].identity;
        if (policy_find_admin(terms, &admin->pin) != NULL &&
            !sealing_check(terms, &proposal->chain, admin, sample, err)) {
            error_append(err, DISTRUST);
            return false;
        }
    }
    return true;
}

bool review_policy(const struct cluster *cluster, const struct proposal *proposal,
                   struct error *err)
{
    const struct chain *chain = &cluster->credentials.chain;
    struct span sample = NO_BYTES;
    if (!id_equal(chain_hash(chain), chain_hash(&proposal->chain)))
        return FAIL(err, ERROR_CONFLICT,
                    "it is stale: it does not follow the present policy, %" PRIu64 REMAKE,
                    chain_version(chain));
    return check_signatures(proposal, err) && policy_check_history(chain, proposal->policy, err) &&
           check_roster(cluster, proposal, err) && check_listed(cluster, proposal, &sample, err) &&
           check_sealed_keys(cluster, proposal, sample, err);
}

static void note_ending(const struct survey *survey, const struct entry *entry,
                        struct buffer *lines)
{
    char line[3 * NAME_SIZE];
    struct error ignored;
    struct client_entry client;
    const struct survey_item *key = survey_key_by_id(survey, &entry->key_id);
    if (key != NULL && entry->kind == ENTRY_KEY)
        (void)snprintf(line, sizeof(line), "  stops key %s\n", key->key.name);
    else if (key != NULL && entry->kind == ENTRY_CLIENT &&
             client_entry_decode(&client, entry, &ignored))
        (void)snprintf(line, sizeof(line), "  stops client %s of key %s\n", client.name,
                       key->key.name);
    else
        return;
    put_bytes(lines, line, strlen(line));
}

/* What one signer made since need not be listed, or it could hold up its own removal. */
static bool check_nothing_missing(const struct cluster *cluster, const struct proposal *proposal,
                                  const struct table *reported, struct buffer *ending,
                                  struct error *err)
{
    const struct chain next = {.cluster = proposal->chain.cluster, .newest = proposal->policy};
    for (size_t i = 0; i < reported->count; i++) {
        const struct listed_entry *row = reported->rows[i];
        enum signer signer = row->entry->origin.signer;
        if (table_find(&proposal->listed, &row->digest) != NULL)
            continue;
        if (signer == SIGNER_QUORUM || signer == SIGNER_FIRST_ADMIN ||
            manifest_lists(&cluster->credentials.chain.manifest, &row->digest))
            return FAIL(
                err, ERROR_CONFLICT,
                "it is stale or incomplete: its manifest lacks a %s that the nodes have" REMAKE,
                kind_name(row->entry));
        struct error ignored;
        if (!entry_is_valid(row->entry, &next, &ignored))
            note_ending(&cluster->survey, row->entry, ending);
    }
    return true;
}

static bool is_ended(const struct survey *survey, const struct id *subject)
{
    const struct survey_item *item = table_find(&survey->items, subject);
    return item != NULL && item->entry->kind == ENTRY_TOMBSTONE;
}

/* Whether listing it can have no effect, since the nodes have something that ranks higher. */
static bool is_superseded(const struct survey *survey, const struct entry *entry)
{
    struct error ignored;
    struct client_entry client;
    struct id subject;
    const struct survey_item *item = table_find(&survey->items, &entry->subject);
    if ((item != NULL && entry_beats(item->entry, entry)) || is_ended(survey, &entry->key_id))
        return true;
    return entry->kind == ENTRY_CLIENT && client_entry_decode(&client, entry, &ignored) &&
           (is_ended(survey, &client.key_id) ||
            (client_subject(&client.key_id, &client.pin, &subject) && is_ended(survey, &subject)));
}

/* A signer who leaves could otherwise keep a valid entry in reserve, and store it afterwards. */
static bool check_nothing_hidden(const struct cluster *cluster, const struct proposal *proposal,
                                 const struct table *reported, struct error *err)
{
    for (size_t i = 0; i < proposal->listed.count; i++) {
        const struct listed_entry *row = proposal->listed.rows[i];
        /* A roster that only a manifest lists serves records, and never comes into force. */
        if (table_find(reported, &row->digest) == NULL && row->entry->kind != ENTRY_ROSTER &&
            !is_superseded(&cluster->survey, row->entry))
            return FAIL(err, ERROR_DENIED, "its manifest lists a %s that no node reports" DISTRUST,
                        kind_name(row->entry));
    }
    return true;
}

bool review_manifest(struct cluster *cluster, const struct proposal *proposal,
                     struct buffer *ending, struct error *err)
{
    if (!span_equal_var(proposal->policy->terms.roster, cluster->credentials.roster_entry->encoded))
        return FAIL(err, ERROR_CONFLICT, "it is stale: its roster is not the nodes'" REMAKE);
    struct table reported = {0};
    buffer_free(ending);
    bool ok = policy_gather_entries(cluster, &reported, err) &&
              check_nothing_missing(cluster, proposal, &reported, ending, err) &&
              check_nothing_hidden(cluster, proposal, &reported, err);
    entry_set_free(&reported);
    return ok;
}
