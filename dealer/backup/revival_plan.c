/* What a restore would bring back, given what the nodes have. */
#include "dealer/backup/restoration.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/polling.h"
#include "dealer/ensure/keys.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static bool check_same_policies(const struct chain *own, const struct chain *theirs,
                                struct error *err)
{
    return (!chain_contradicts(own, chain_version(theirs), chain_hash(theirs)) &&
            !chain_contradicts(theirs, chain_version(own), chain_hash(own))) ||
           FAIL(err, ERROR_CONFLICT,
                "the backup has other policies than the cluster, so one side is forged; use "
                "another backup");
}

/* A later policy has a roster and a manifest of its own, which end the backup's. */
static bool take_policies(struct credentials *own, const struct backup *backup, struct error *err)
{
    const struct chain *theirs = &backup->chain;
    bool ok = check_same_policies(&own->chain, theirs, err);
    while (ok && chain_version(&own->chain) < chain_version(theirs))
        ok = credentials_take_policy(
            own, chain_policy(theirs, chain_version(&own->chain) + 1)->encoded, err);
    if (!ok || chain_version(&own->chain) > chain_version(theirs))
        return ok;
    for (size_t n = 0; ok && n < MANIFEST_PAGES_MAX; n++) {
        struct span page = buffer_span(&theirs->manifest.pages[n]);
        ok = page.len == 0 ||
             manifest_take_page(&own->chain.manifest, &own->chain.newest->terms, page, NULL, err);
    }
    return ok && roster_upgrade(&own->roster, &own->roster_entry, backup->roster_entry->encoded,
                                &own->chain, NULL, err);
}

unsigned revival_threshold(const struct restoration *restoration, const struct chosen_key *key)
{
    const struct survey_item *living = survey_key_by_id(&restoration->cluster.survey, &key->key_id);
    if (has_flag(restoration->arguments, FLAG_THRESHOLD))
        return (unsigned)restoration->arguments->number[FLAG_THRESHOLD];
    return (living != NULL ? living : key->item)->key.threshold;
}

static bool check_fits(const struct restoration *restoration, const struct chosen_key *key,
                       struct error *err)
{
    const struct cluster *cluster = &restoration->cluster;
    const struct key_entry *saved = &key->item->key;
    const struct survey_item *living = survey_key_by_id(&cluster->survey, &key->key_id);
    const struct survey_item *namesake = survey_key_by_name(&cluster->survey, saved->name);
    /* A failed command may have left two keys with one name, and then the backup has both. */
    bool is_taken =
        namesake != NULL && table_find(&restoration->backup.keys, &namesake->subject) == NULL;
    if (living != NULL ? !span_equal_var(living->key.public_key, saved->public_key) : is_taken)
        return FAIL(err, ERROR_CONFLICT,
                    "another key has the name %s; delete that one, or name the other keys to "
                    "restore only them",
                    saved->name);
    return scheme_choose(&key->shares->record->public_key, set_size(cluster_roster(cluster)->nodes),
                         revival_threshold(restoration, key), err) != NULL ||
           FAIL_IN(err, "key %s", saved->name);
}

static bool narrow_keys(struct restoration *restoration, struct error *err)
{
    for (size_t i = restoration->keys.count; i-- > 0;) {
        struct chosen_key *key = restoration->keys.rows[i];
        const struct survey_item *item =
            table_find(&restoration->cluster.survey.items, &key->key_id);
        if (item == NULL || item->entry->kind != ENTRY_TOMBSTONE)
            continue;
        if (restoration->arguments->operand_count > 1)
            return FAIL(err, ERROR_REVOKED,
                        "key %s has been deleted, which a restore never undoes; %s",
                        key->item->key.name,
                        recover_is_whole(key->shares)
                            ? "use --export, and split that file as a new key"
                            : "split its original as a new key, or generate another");
        printf("Key %s has been deleted, and stays so.\n", key->item->key.name);
        table_remove(&restoration->keys, &key->key_id);
        free(key);
    }
    return true;
}

/* A client of format 1 has its pin as its subject, and its successor has another. */
static bool is_known(const struct survey *survey, const struct survey_item *client)
{
    return table_find(&survey->items, &client->subject) != NULL ||
           (!id_is_zero(&client->successor) &&
            table_find(&survey->items, &client->successor) != NULL);
}

static bool check_room(const struct restoration *restoration, struct error *err)
{
    const struct survey *survey = &restoration->cluster.survey;
    size_t keys = survey_count(survey, ENTRY_KEY);
    for (size_t i = 0; i < restoration->keys.count; i++)
        keys += survey_key_by_id(survey, restoration->keys.rows[i]) == NULL;
    return (keys <= CLUSTER_KEYS_MAX &&
            survey_count(survey, ENTRY_CLIENT) + restoration->clients.count <=
                CLUSTER_CLIENTS_MAX) ||
           FAIL(err, ERROR_BUSY, "a cluster has room for %d keys and %d clients; name fewer keys",
                CLUSTER_KEYS_MAX, CLUSTER_CLIENTS_MAX);
}

bool revival_narrow(struct restoration *restoration, struct error *err)
{
    bool ok = narrow_keys(restoration, err);
    for (size_t i = restoration->clients.count; i-- > 0;) {
        const struct survey_item *item = restoration->clients.rows[i];
        if (table_find(&restoration->keys, &item->client.key_id) == NULL ||
            is_known(&restoration->cluster.survey, item))
            table_remove(&restoration->clients, &item->subject);
    }
    for (size_t i = 0; ok && i < restoration->keys.count; i++)
        ok = check_fits(restoration, restoration->keys.rows[i], err);
    return ok && check_room(restoration, err);
}

/* The nodes have not gone back behind the backup in its policy, its roster or a removal. */
static bool is_up_with(const struct cluster *cluster, const struct backup *backup)
{
    const struct survey_item *saved = NULL;
    for (size_t at = 0; (saved = survey_next(&backup->config, ENTRY_TOMBSTONE, &at)) != NULL;) {
        const struct survey_item *item = table_find(&cluster->survey.items, &saved->subject);
        if (item != NULL && item->entry->kind != ENTRY_TOMBSTONE)
            return false;
    }
    return set_size(cluster_up(cluster)) >= cluster_majority(cluster) &&
           chain_version(&cluster->credentials.chain) >= chain_version(&backup->chain) &&
           cluster_roster(cluster)->generation >= backup->roster.generation;
}

static bool is_alive(const struct restoration *restoration, const struct chosen_key *key)
{
    const struct cluster *cluster = &restoration->cluster;
    const struct survey_item *living = survey_key_by_id(&cluster->survey, &key->key_id);
    if (living == NULL || !span_equal_var(living->key.public_key, key->item->key.public_key) ||
        !ensure_is_dealt(cluster, living, revival_threshold(restoration, key)))
        return false;
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(&restoration->backup.config, ENTRY_CLIENT, &at));) {
        if (id_compare_var(&item->client.key_id, &key->key_id) == 0 &&
            !is_known(&cluster->survey, item))
            return false;
    }
    return true;
}

static void drop_living_keys(struct restoration *restoration)
{
    for (size_t i = restoration->keys.count; i-- > 0;) {
        struct chosen_key *key = restoration->keys.rows[i];
        if (is_alive(restoration, key)) {
            table_remove(&restoration->keys, &key->key_id);
            free(key);
        }
    }
}

static void print_key(const struct restoration *restoration, const struct chosen_key *key)
{
    bool is_living = survey_key_by_id(&restoration->cluster.survey, &key->key_id) != NULL;
    printf("Key %s is %s, with threshold %u.\n", key->item->key.name,
           is_living ? "dealt afresh" : "brought back", revival_threshold(restoration, key));
    for (size_t i = 0; i < restoration->clients.count; i++) {
        const struct survey_item *item = restoration->clients.rows[i];
        char pin[ID_HEX_SIZE];
        if (id_compare_var(&item->client.key_id, &key->key_id) != 0)
            continue;
        id_to_hex(&item->client.pin, pin);
        printf("  Client %s may %s again (pin %s).\n", item->client.name,
               (item->client.rights & RIGHT_DECRYPT) == 0 ? "sign"
               : (item->client.rights & RIGHT_SIGN) == 0  ? "decrypt"
                                                          : "sign and decrypt",
               pin);
    }
}

static void print_plan(const struct restoration *restoration)
{
    const struct chain *chain = &restoration->cluster.credentials.chain;
    const struct policy_terms *terms = &chain->newest->terms;
    const struct roster *roster = cluster_roster(&restoration->cluster);
    const time_t seconds = (time_t)(restoration->backup.date / 1000);
    struct tm parts;
    char text[ADMIN_LIST_SIZE];
    if (gmtime_r(&seconds, &parts) != NULL && strftime(text, sizeof(text), "%F %T", &parts) > 0)
        printf("The backup is dated %s UTC.\n", text);
    print_policy_hash(chain);
    printf("Its quorum is %u of the admins %s.\n", terms->quorum,
           policy_admin_names(terms, (1U << terms->admin_count) - 1, text));
    FOR_EACH_NODE (i, roster->nodes) {
        id_to_hex(&roster->node[i].pin, text);
        printf("Node %s at %s gets shares (pin %s).\n", roster->node[i].name,
               roster->node[i].address, text);
    }
    for (size_t i = 0; i < restoration->keys.count; i++)
        print_key(restoration, restoration->keys.rows[i]);
}

bool revival_plan(struct restoration *restoration, struct error *err)
{
    struct cluster *cluster = &restoration->cluster;
    struct survey_item *item = NULL;
    struct error ignored;
    if (!check_same_policies(&cluster->credentials.chain, &restoration->backup.chain, err))
        return false;
    /* The nodes may only be found with the backup's roster. Then the plan lists everything. */
    if (!cluster_survey(cluster, restoration->arguments, &ignored))
        survey_free(&cluster->survey);
    bool may_skip =
        has_flag(restoration->arguments, FLAG_ENSURE) && is_up_with(cluster, &restoration->backup);
    if (may_skip)
        drop_living_keys(restoration);
    cluster_hang_up(cluster);
    cluster->trusts_newest = true;
    for (size_t at = 0; (item = survey_next(&restoration->backup.config, ENTRY_CLIENT, &at));) {
        if (!table_insert(&restoration->clients, item))
            return FAIL_MEMORY(err);
    }
    if (!take_policies(&cluster->credentials, &restoration->backup, err) ||
        !change_check_quorum(cluster, "", err) || !revival_narrow(restoration, err))
        return false;
    restoration->is_needless = may_skip && restoration->keys.count == 0;
    if (restoration->is_needless)
        result_unchanged("the nodes have the keys and their clients");
    else
        print_plan(restoration);
    survey_free(&cluster->survey);
    return true;
}
