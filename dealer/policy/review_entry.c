#include "dealer/cluster/records.h"
#include "dealer/policy/review.h"
#include "dealer/policy/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool check_signatures(const struct chain *chain, const struct entry *entry,
                             struct error *err)
{
    if (entry->origin.signer != SIGNER_QUORUM)
        return FAIL(err, ERROR_MALFORMED, "it is no change for a quorum to sign" REMAKE);
    if (chain->newest == NULL || !id_equal(&entry->origin.policy, chain_hash(chain)))
        return FAIL(err, ERROR_CONFLICT,
                    "it is stale: it was not made under the present policy, %" PRIu64 REMAKE,
                    chain_version(chain));
    const struct policy_terms *terms = &chain->newest->terms;
    size_t count = signatures_count(entry->signatures);
    admin_set signers = policy_signers(terms, entry->signatures, &entry->content_hash);
    return (count == (size_t)__builtin_popcount(signers) && count <= terms->quorum) ||
           FAIL(err, ERROR_MALFORMED, "it has a wrong signature, so it was altered" REMAKE);
}

static bool is_of_holder(const struct chain *chain, const struct id *pin)
{
    return chain_admin_name(chain, pin) != NULL || chain_issuer(chain, pin) != NULL;
}

static bool review_roster(struct roster_edit *edit, const struct entry *entry, struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    const struct chain *chain = &cluster->credentials.chain;
    const struct roster *after = &edit->after;
    uint64_t highest = records_roster_generation(cluster);
    if (entry->generation <= highest)
        return FAIL(err, ERROR_CONFLICT, "it is stale: the roster has changed since" REMAKE);
    if (entry->generation - 1 != highest)
        return FAIL(err, ERROR_CONFLICT,
                    "it was not made from the roster that the reachable nodes have" REMAKE);
    bool is_shared = is_of_holder(chain, &after->cron) || roster_find_pin(after, &after->cron) != 0;
    FOR_EACH_NODE (i, after->nodes)
        is_shared |= is_of_holder(chain, &after->node[i].pin);
    if (is_shared)
        return FAIL(err, ERROR_DENIED, "it gives one pin two roles" REMAKE);
    buffer_free(&edit->advice);
    return roster_edit_check(edit, err);
}

static bool check_owner(const struct entry *entry, const struct entry *present, struct error *err)
{
    return strcmp(entry->origin.owner.name, present->origin.owner.name) == 0 ||
           FAIL(err, ERROR_MALFORMED, "it names another issuer than its key has" REMAKE);
}

static bool is_pin_taken(const struct cluster *cluster, const struct id *pin)
{
    const struct roster *roster = cluster_roster(cluster);
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(&cluster->survey, ENTRY_CLIENT, &at)) != NULL;) {
        /* Or an issuer could make a grant stale by giving the pin a client of its own. */
        if (id_equal(&item->client.pin, pin) && item->entry->origin.signer != SIGNER_ISSUER)
            return true;
    }
    return is_of_holder(&cluster->credentials.chain, pin) || roster_find_pin(roster, pin) != 0 ||
           id_equal(&roster->cron, pin) || table_find(&cluster->survey.items, pin) != NULL;
}

static bool review_grant(const struct cluster *cluster, const struct entry *entry,
                         struct entry_review *review, struct error *err)
{
    const struct survey *survey = &cluster->survey;
    const struct client_entry *client = &review->client;
    if (!client_entry_decode(&review->client, entry, err) || client->rights == 0 ||
        (client->rights & ~(unsigned)(RIGHT_SIGN | RIGHT_DECRYPT)) != 0)
        return FAIL(err, ERROR_MALFORMED, "its client is malformed" REMAKE);
    review->key = survey_key_by_id(survey, &entry->key_id);
    if (review->key == NULL)
        return FAIL(err, ERROR_CONFLICT, "it is stale: its key is deleted or unknown" REMAKE);
    if (review->in_force != NULL)
        return true;
    if (table_find(&survey->items, &entry->subject) != NULL)
        return FAIL(err, ERROR_CONFLICT, "it is stale: client %s was revoked or changed" REMAKE,
                    client->name);
    if (survey_next_client(survey, &entry->key_id, client->name, &(size_t){0}) != NULL)
        return FAIL(err, ERROR_CONFLICT, "it is stale: key %s has a client %s by now" REMAKE,
                    review->key->key.name, client->name);
    if (is_pin_taken(cluster, &client->pin))
        return FAIL(err, ERROR_DENIED, "it gives one pin two roles" REMAKE);
    if (survey_count(survey, ENTRY_CLIENT) >= CLUSTER_CLIENTS_MAX)
        return FAIL(err, ERROR_BUSY, "a cluster has room for %d clients; revoke some first",
                    CLUSTER_CLIENTS_MAX);
    return check_owner(entry, review->key->entry, err);
}

/* With the key's entry gone, its name is unknown and its threshold may have been the lowest. */
static struct removal removal_of_deleted(const struct entry *entry)
{
    struct removal removal = {{entry->key_id, .owner = entry->origin.owner}, .threshold = 2};
    (void)snprintf(removal.name, sizeof(removal.name), "%.16s", HEX(&entry->key_id));
    return removal;
}

static bool review_deletion(struct cluster *cluster, const struct entry *entry,
                            struct entry_review *review, struct error *err)
{
    const struct survey_item *item = table_find(&cluster->survey.items, &entry->subject);
    if (entry->body.len > 0 || !id_is_zero(&entry->pin))
        return FAIL(err, ERROR_MALFORMED, "it is no change for a quorum to sign" REMAKE);
    if (review->in_force != NULL) {
        review->removal = removal_of_deleted(entry);
        return true;
    }
    if (item == NULL)
        return FAIL(err, ERROR_CONFLICT, "the reachable nodes do not know its key" REMAKE);
    bool is_overtaken =
        item->entry->generation >= entry->generation && item->entry->origin.signer != SIGNER_ISSUER;
    if (item->entry->kind != ENTRY_KEY)
        return (!is_overtaken && removal_of_tombstone(cluster, item->entry, &review->removal) &&
                id_is_zero(&review->removal.target.pin)) ||
               FAIL(err, ERROR_CONFLICT,
                    "it is stale: its key is deleted already; see 'hermes-dealer status'");
    if (is_overtaken)
        return FAIL(err, ERROR_CONFLICT, "it is stale: key %s has been dealt again since" REMAKE,
                    item->key.name);
    review->removal = removal_of_key(cluster, item);
    return check_owner(entry, item->entry, err);
}

bool review_entry(struct roster_edit *edit, const struct entry *entry, struct entry_review *review,
                  struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    const struct survey_item *item = table_find(&cluster->survey.items, &entry->subject);
    bool is_in_force = item != NULL && id_equal(&item->entry->content_hash, &entry->content_hash);
    *review = (struct entry_review){.in_force = is_in_force ? item->entry : NULL};
    if (!check_signatures(&cluster->credentials.chain, entry, err))
        return false;
    switch (entry->kind) {
    case ENTRY_ROSTER:
        if (!roster_decode(&edit->after, entry, err))
            return FAIL(err, ERROR_MALFORMED, "its roster is malformed" REMAKE);
        return is_in_force || review_roster(edit, entry, err);
    case ENTRY_CLIENT:
        return review_grant(cluster, entry, review, err);
    case ENTRY_TOMBSTONE:
        return review_deletion(cluster, entry, review, err);
    default:
        return FAIL(err, ERROR_DENIED, "it is a key's entry, which only a deal makes" REMAKE);
    }
}
