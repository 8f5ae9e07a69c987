/* Putting a backup's tombstones, keys and clients on the nodes. */
#include "dealer/backup/restoration.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/deal.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/cluster/polling.h"
#include "dealer/cluster/records.h"
#include "protocol/epoch_rules.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

/* Who may still have shares of a living key. */
struct old_shares {
    node_set nodes;
    unsigned threshold;
};

static struct old_shares old_shares_of(struct cluster *cluster, const struct chosen_key *key)
{
    const struct survey_item *living = survey_key_by_id(&cluster->survey, &key->key_id);
    if (living == NULL)
        return (struct old_shares){0, key->item->key.threshold};
    return (struct old_shares){cluster_key_health(cluster, living).expected,
                               records_lowest_threshold(cluster, living)};
}

/* When the threshold is raised, the nodes that miss the deal may be enough for the old one. */
static bool check_left_behind(const struct restoration *restoration, struct old_shares old,
                              node_set reached, struct error *err)
{
    return set_size(old.nodes & ~reached) < old.threshold ||
           has_flag(restoration->arguments, FLAG_UNSAFE) ||
           FAIL(err, ERROR_UNREACHABLE,
                "nodes %s can still sign with their old shares, of threshold %u; bring them back, "
                "or override this with --unsafe",
                NAMES(&restoration->cluster, old.nodes & ~reached), old.threshold);
}

static bool check_enough_nodes(struct restoration *restoration, struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    for (size_t i = 0; i < restoration->keys.count; i++) {
        const struct chosen_key *key = restoration->keys.rows[i];
        unsigned quorum = rule_quorum(set_size(cluster_roster(cluster)->nodes),
                                      revival_threshold(restoration, key));
        if (!cluster_require(cluster, cluster_up(cluster), quorum, "dealing the key", err) ||
            !check_left_behind(restoration, old_shares_of(cluster, key), cluster_up(cluster), err))
            return FAIL_IN(err, "key %s", key->item->key.name);
    }
    return true;
}

static bool store(struct restoration *restoration, const struct entry *entry, struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    return change_store(cluster, entry, change_majority(cluster, restoration->arguments), err);
}

/*
 * Without its tombstone, a revoked client's old entry could be brought back by any node that kept
 * it. One that a later policy has ended is signed anew only if it revokes no living client, since
 * retired admins could have forged it.
 */
static bool store_saved_tombstone(struct restoration *restoration, const struct entry *saved,
                                  struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    const struct survey_item *known = table_find(&cluster->survey.items, &saved->subject);
    bool is_of_chosen_key = table_find(&restoration->keys, &saved->key_id) != NULL;
    bool is_wanted = is_of_chosen_key || restoration->arguments->operand_count == 1 ||
                     saved->origin.signer == SIGNER_FIRST_ADMIN;
    struct error invalid;
    if (!is_wanted || (known != NULL && known->entry->kind == ENTRY_TOMBSTONE))
        return true;
    if (entry_is_valid(saved, &cluster->credentials.chain, &invalid))
        return store(restoration, saved, err);
    if (!is_of_chosen_key || id_is_zero(&saved->pin) || known != NULL ||
        table_find(&cluster->survey.items, &saved->pin) != NULL)
        return true;
    return store_tombstone(cluster,
                           &(struct target){saved->key_id, saved->pin, saved->origin.owner},
                           change_majority(cluster, restoration->arguments), err);
}

static bool store_tombstones(struct restoration *restoration, struct error *err)
{
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(&restoration->backup.config, ENTRY_TOMBSTONE, &at));) {
        if (!store_saved_tombstone(restoration, item->entry, err))
            return false;
    }
    return true;
}

/* A node closes a link that has carried a share soon after a reshare erases that share. */
static void refresh_links(struct cluster *cluster)
{
    node_set before = cluster_up(cluster);
    cluster_poll(cluster);
    if (set_within(before, cluster_up(cluster)))
        return;
    cluster_reconnect(cluster);
    cluster_poll(cluster);
}

static bool prepare_deal(struct restoration *restoration, const struct chosen_key *key,
                         struct deal *deal, struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    EVP_PKEY *secret =
        recover_key(&restoration->openers, &restoration->backup, key->shares, key->good, err);
    if (secret == NULL)
        return false;
    refresh_links(cluster);
    const struct survey_item *living = survey_key_by_id(&cluster->survey, &key->key_id);
    bool ok =
        deal_prepare(deal, cluster, secret, key->item->key.name,
                     revival_threshold(restoration, key), living != NULL ? living : key->item, err);
    EVP_PKEY_free(secret);
    return ok;
}

static bool deal_and_test(struct restoration *restoration, const struct chosen_key *key,
                          struct deal *deal, struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    struct old_shares old = old_shares_of(cluster, key);
    struct key_file trial = {0};
    bool ok = prepare_deal(restoration, key, deal, err) &&
              client_file_make(&trial, cluster, deal->record->fields.key_entry,
                               cluster_tester(cluster), "admin", RIGHT_SIGN, err) &&
              deal_deliver(deal, cluster, err) && client_confirm(cluster, &trial, err);
    key_file_free(&trial);
    const struct survey_item *dealt = survey_key_by_id(&cluster->survey, &key->key_id);
    return ok &&
           check_left_behind(
               restoration, old,
               dealt != NULL ? key_adopters(dealt, cluster_up(cluster), &deal->record->epoch) : 0,
               err);
}

static bool revive_clients(struct restoration *restoration, const struct chosen_key *key,
                           struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    bool ok = true;
    for (size_t i = 0; ok && i < restoration->clients.count; i++) {
        const struct survey_item *item = restoration->clients.rows[i];
        if (id_compare_var(&item->client.key_id, &key->key_id) != 0)
            continue;
        struct client_entry client = item->client;
        client.generation = change_generation(cluster, NULL);
        struct entry *entry = change_sign_client(cluster, &client, &key->item->key.owner, err);
        ok = entry != NULL && store(restoration, entry, err);
        free(entry);
    }
    return ok;
}

static bool revive_key(struct restoration *restoration, const struct chosen_key *key,
                       struct error *err)
{
    struct deal deal = {0};
    bool ok = deal_and_test(restoration, key, &deal, err) && revive_clients(restoration, key, err);
    if (ok)
        printf("Restored key %s (%s, threshold %u) on nodes %s, and tested it.\n",
               deal.record->key.name, deal.record->epoch.scheme->name, deal.record->epoch.threshold,
               NAMES(&restoration->cluster, deal.record->fields.members));
    result_append(ok ? "keys" : "failed", json_string(key->item->key.name));
    deal_free(&deal);
    return ok;
}

static void advise_update(const struct cluster *cluster)
{
    struct error advice;
    if (!signers_check_fresh(&cluster->signers, &cluster->credentials.chain, &advice))
        output_note("%s", advice.text);
}

bool revival_run(struct restoration *restoration, struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    const struct id listed = *chain_hash(&cluster->credentials.chain);
    if (!change_begin(cluster, restoration->arguments, err))
        return false;
    if (!id_equal(&listed, chain_hash(&cluster->credentials.chain)))
        return FAIL(err, ERROR_CONFLICT,
                    "the nodes have a newer policy than the one listed; run 'hermes-dealer update' "
                    "on the admins' files, with --node if need be, and restore again");
    if (!revival_narrow(restoration, err) || !check_enough_nodes(restoration, err) ||
        !store_tombstones(restoration, err))
        return false;
    for (size_t i = 0; i < restoration->keys.count; i++) {
        const struct chosen_key *key = restoration->keys.rows[i];
        if (!revive_key(restoration, key, err)) {
            error_append(err, "; %zu of %zu keys are restored, and the command may be run again", i,
                         restoration->keys.count);
            return FAIL_IN(err, "key %s", key->item->key.name);
        }
    }
    advise_update(cluster);
    return true;
}
