#include "dealer/changes/removal.h"

#include "dealer/cli/output_files.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/records.h"
#include "survey/roster_safety.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct removal removal_of_key(struct cluster *cluster, const struct survey_item *key)
{
    struct removal removal = {.target = {key->subject, .owner = key->key.owner},
                              .threshold = records_lowest_threshold(cluster, key)};
    memcpy(removal.name, key->key.name, sizeof(removal.name));
    struct key_health health = cluster_key_health(cluster, key);
    struct roster origin;
    if (health.current != NULL && records_find_roster(cluster, key, health.oldest, &origin))
        removal.departed = roster_leavers(&origin, cluster_roster(cluster)) & health.eligible;
    return removal;
}

static bool is_of_key(const struct removal *removal)
{
    return id_is_zero(&removal->target.pin);
}

static void put_removal(struct buffer *out, const struct removal *removal)
{
    put_id(out, &removal->target.key_id);
    put_text(out, removal->name);
    put_u8(out, removal->threshold);
    put_u16(out, removal->departed);
}

/* Under a policy, a revocation of format 1 is finished under another subject. */
static bool is_finished_elsewhere(const struct cluster *cluster, const struct target *target)
{
    struct id subject;
    return client_subject(&target->key_id, &target->pin, &subject) &&
           table_find(&cluster->survey.items, &subject) != NULL;
}

/* An issuer can neither replace a quorum's mark, nor mark a name outside its prefix. */
static bool is_binding(const struct cluster *cluster, const struct entry *tombstone,
                       const struct removal *removal)
{
    if (tombstone->origin.signer == SIGNER_QUORUM)
        return cluster_issuer(cluster) == NULL;
    struct id pin = signatures_pin(tombstone->signatures, 0);
    const struct policy_issuer *issuer = chain_issuer(&cluster->credentials.chain, &pin);
    return issuer == NULL || !is_of_key(removal) ||
           strncmp(removal->name, issuer->prefix, strlen(issuer->prefix)) == 0;
}

/* One signer must not be able to hold up later removals with a mark that nothing can replace. */
bool removal_of_tombstone(const struct cluster *cluster, const struct entry *tombstone,
                          struct removal *removal)
{
    struct reader in = reader_of(tombstone->body);
    struct target *target = &removal->target;
    *removal = (struct removal){.target = {get_id(&in), tombstone->pin, tombstone->origin.owner}};
    get_name(&in, removal->name);
    removal->threshold = get_u8(&in);
    removal->departed = get_u16(&in);
    if (!reader_done(&in) || tombstone->generation == UINT64_MAX)
        return false;
    if (tombstone->origin.signer != SIGNER_FIRST_ADMIN)
        return id_equal(&target->key_id, &tombstone->key_id) &&
               is_binding(cluster, tombstone, removal);
    if (id_equal(&target->key_id, &tombstone->subject))
        return true;
    target->pin = tombstone->subject;
    return !is_finished_elsewhere(cluster, target);
}

bool removal_next_unfinished(const struct cluster *cluster, const struct id *key_id,
                             const char *name, size_t *at, struct removal *removal)
{
    const struct survey_item *item = NULL;
    while ((item = survey_next(&cluster->survey, ENTRY_TOMBSTONE, at)) != NULL) {
        struct removal found;
        if (removal_of_tombstone(cluster, item->entry, &found) &&
            (name == NULL || strcmp(found.name, name) == 0) &&
            (key_id == NULL ? is_of_key(&found)
                            : !is_of_key(&found) && id_equal(&found.target.key_id, key_id))) {
            *removal = found;
            return true;
        }
    }
    return false;
}

/* This tombstone has a body. A repeat of the command replaces it with an empty one again. */
void removal_mark_unfinished(struct cluster *cluster, const struct removal *removal)
{
    struct error ignored;
    struct buffer body = {0};
    if (removal->approved != NULL)
        return;
    put_removal(&body, removal);
    struct entry *tombstone = change_sign_tombstone(cluster, &removal->target, &body, &ignored);
    if (tombstone != NULL)
        (void)change_offer(cluster, tombstone);
    free(tombstone);
}

/* A node that could not erase its shares refuses the key's tombstone, and so counts here. */
static node_set remaining_nodes(const struct cluster *cluster, const struct removal *removal)
{
    return (cluster_roster(cluster)->nodes & ~cluster->stored) | removal->departed;
}

static void explain_departed(const struct cluster *cluster, const struct removal *removal,
                             struct error *err)
{
    error_set(err, ERROR_UNREACHABLE, "a removed or replaced node is told nothing");
    cluster_explain(cluster, ~cluster->stored, err);
    error_append(err, "; wipe what is left of the old %s, and then add --unsafe",
                 NAMES(cluster, removal->departed));
}

bool removal_store(struct cluster *cluster, const struct removal *removal, unsigned least,
                   bool unsafe, struct error *err)
{
    unsigned nodes = set_size(cluster_roster(cluster)->nodes);
    unsigned needed = nodes >= removal->threshold ? nodes - removal->threshold + 1 : 1;
    cluster->stored = 0;
    needed = needed > least ? needed : least;
    bool enough = removal->approved != NULL
                      ? change_store(cluster, removal->approved, needed, err)
                      : store_tombstone(cluster, &removal->target, needed, err);
    node_set remaining = remaining_nodes(cluster, removal);
    bool can_sign = set_size(remaining) >= removal->threshold;
    if (enough && !can_sign)
        return true;
    if (enough)
        explain_departed(cluster, removal, err);
    /* A node that could not erase or write still has the tombstone in memory, and passes it on. */
    bool is_accepted = unsafe && cluster->stored != 0;
    if (!is_accepted)
        removal_mark_unfinished(cluster, removal);

    if (can_sign)
        error_prefix(err, "nodes %s can still sign %s %s%s", NAMES(cluster, remaining),
                     is_of_key(removal) ? "with key" : "for client", removal->name,
                     is_accepted ? "" : ", so repeat this command until it is confirmed");
    else
        error_prefix(err, "the nodes that heard of this keep it%s",
                     is_accepted ? "" : ", but repeat it to confirm it");
    if (!is_accepted)
        return false;
    output_note("warning: %s", err->text);
    return true;
}

void removal_print_absent(const struct cluster *cluster, const struct removal *removal)
{
    node_set absent = cluster_roster(cluster)->nodes & ~cluster->stored;
    change_print_absent(cluster, ALL_NODES);
    if (absent != 0 && is_of_key(removal))
        printf("Until then, shares may stay on %s.\n", NAMES(cluster, absent));
    /* No node remembers the threshold of a deal that it has left behind. */
    if (set_size(absent) >= 2 && set_size(absent) < removal->threshold)
        printf("Nodes %s can still sign if they have been away since the key had a threshold of "
               "%u or less.\n",
               NAMES(cluster, absent), set_size(absent));
    if (removal->departed != 0 && is_of_key(removal))
        puts("Nodes that were removed or replaced keep their shares until you wipe them.");
}

void removal_print_deleted(const struct cluster *cluster, const struct removal *removal)
{
    printf("Deleted key %s, and erased its shares on %s.\n", removal->name,
           NAMES(cluster, cluster->stored));
    removal_print_absent(cluster, removal);
}

const struct survey_item *removal_find_key(const struct cluster *cluster, const char *name,
                                           struct error *err)
{
    const struct survey_item *key = cluster_find_key(cluster, name, err);
    if (key == NULL)
        removal_explain_unknown(cluster, err);
    return key != NULL && change_check_owner(cluster, &key->key, err) ? key : NULL;
}

void removal_explain_unknown(const struct cluster *cluster, struct error *err)
{
    node_set unsure = cluster_roster(cluster)->nodes & ~cluster_up(cluster);
    FOR_EACH_NODE (i, cluster_up(cluster))
        unsure |= cluster->survey.node[i].can_write ? 0 : node_bit(i);
    if (unsure != 0)
        error_append(err, "; it may live on at %s, so bring every node back to health",
                     NAMES(cluster, unsure));
}
