#include "dealer/changes/new_key.h"

#include "dealer/changes/removal.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/ensure/keys.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The totals that an issuer gets are those of its own keys. */
static size_t count_own_keys(const struct cluster *cluster, const struct policy_issuer *issuer)
{
    if (cluster->survey.is_partial)
        return survey_count(&cluster->survey, ENTRY_KEY);
    size_t count = 0;
    const struct survey_item *key = NULL;
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;)
        count += strcmp(key->key.owner.name, issuer->name) == 0;
    return count;
}

/* The nodes enforce this too, but only once the key has been dealt. */
static bool check_issuer(const struct cluster *cluster, const char *name, struct error *err)
{
    const struct policy_issuer *issuer = cluster_issuer(cluster);
    if (issuer == NULL)
        return true;
    if (strncmp(name, issuer->prefix, strlen(issuer->prefix)) != 0)
        return FAIL(err, ERROR_DENIED,
                    "the names of issuer %s's keys must have the prefix %s; choose another --name",
                    issuer->name, issuer->prefix);
    return count_own_keys(cluster, issuer) < issuer->keys_max ||
           FAIL(err, ERROR_DENIED,
                "issuer %s has reached its limit of %" PRIu32 " keys; delete one first",
                issuer->name, issuer->keys_max);
}

static const char *source_of(const struct arguments *arguments)
{
    return arguments->operand_count > 0 ? arguments->operands[0] : NULL;
}

bool new_key_begin(struct new_key *new_key, struct error *err)
{
    const char *name = new_key->arguments->value[FLAG_NAME];
    bool is_ensuring = has_flag(new_key->arguments, FLAG_ENSURE);
    new_key->cluster.focus =
        (struct focus){&new_key->arguments->value[FLAG_NAME], 1,
                       .client = is_ensuring ? name : NULL, .adds_key = true, .adds_client = true};
    if (!change_begin(&new_key->cluster, new_key->arguments, err))
        return false;
    new_key->existing = is_ensuring ? survey_key_by_name(&new_key->cluster.survey, name) : NULL;
    if (new_key->existing != NULL)
        return true;
    return (!is_ensuring || output_check(new_key->arguments, source_of(new_key->arguments), err)) &&
           check_issuer(&new_key->cluster, name, err) &&
           (survey_count(&new_key->cluster.survey, ENTRY_KEY) < CLUSTER_KEYS_MAX ||
            FAIL(err, ERROR_BUSY,
                 "a cluster has room for %d keys; delete some, or add another cluster",
                 CLUSTER_KEYS_MAX)) &&
           (survey_key_by_name(&new_key->cluster.survey, name) == NULL ||
            FAIL(err, ERROR_CONFLICT,
                 "the name %s is already taken; choose another --name, or erase that key with "
                 "'hermes-dealer delete %s --yes'",
                 name, name));
}

static void report_file(const struct arguments *arguments)
{
    result_text("client", arguments->value[FLAG_NAME]);
    result_text("file", arguments->value[FLAG_OUT]);
}

bool new_key_keep(const struct new_key *new_key, bool is_same, const char *difference,
                  struct error *err)
{
    const char *name = new_key->existing->key.name;
    if (!is_same)
        return FAIL(err, ERROR_CONFLICT,
                    "key %s exists, but is %s; choose another --name, or erase that key with "
                    "'hermes-dealer delete %s --yes'",
                    name, difference, name);
    if (!ensure_key(&new_key->cluster, new_key->arguments, new_key->existing, err))
        return false;
    report_file(new_key->arguments);
    return true;
}

/* Deletes a key that could not be finished, and adds to `err` which nodes may still hold it. */
static void withdraw(struct cluster *cluster, const struct record *record, struct error *err)
{
    struct error ignored;
    node_set members = record->fields.members;
    const struct target target = {record->key.id, .owner = record->key.owner};
    bool is_deleted = store_tombstone(cluster, &target, 1, &ignored);
    if (!set_within(members, cluster_up(cluster))) {
        cluster_reconnect(cluster);
        is_deleted = store_tombstone(cluster, &target, 1, &ignored) || is_deleted;
    }
    node_set remaining = members & ~cluster->stored;
    if (set_size(remaining) >= record->key.threshold) {
        struct removal removal = {target, .threshold = record->key.threshold};
        memcpy(removal.name, record->key.name, sizeof(removal.name));
        removal_mark_unfinished(cluster, &removal);
        error_prefix(err,
                     "nodes %s may keep shares that make the key until 'hermes-dealer delete %s "
                     "--yes' succeeds",
                     NAMES(cluster, remaining), record->key.name);
    }
    if (!is_deleted)
        error_append(err, "; if the name is then taken, free it with 'hermes-dealer delete'");
}

/* A failure deletes the key to free its name. That is safe, since no key file has its id yet. */
static bool commit(struct new_key *new_key, struct error *err)
{
    struct cluster *cluster = &new_key->cluster;
    if (deal_deliver(&new_key->deal, cluster, err) &&
        change_store(cluster, new_key->client, change_majority(cluster, new_key->arguments), err) &&
        client_confirm(cluster, &new_key->file, err) && output_publish(err))
        return true;
    withdraw(cluster, new_key->deal.record, err);
    return false;
}

bool new_key_finish(struct new_key *new_key, const char *verb, struct error *err)
{
    const struct record *record = new_key->deal.record;
    new_key->client = client_enrol(&new_key->file, &new_key->cluster, record->fields.key_entry,
                                   record->key.name, new_key->arguments, err);
    if (new_key->client == NULL || !commit(new_key, err))
        return false;
    cluster_hang_up(&new_key->cluster);
    printf("%s key %s (%s, threshold %u) over nodes %s, and tested it.\n", verb, record->key.name,
           record->epoch.scheme->name, record->epoch.threshold,
           NAMES(&new_key->cluster, record->fields.members));
    deal_print_tolerance(&record->epoch);
    result_key(record->key.name, &record->epoch, cluster_roster(&new_key->cluster),
               record->fields.members);
    report_file(new_key->arguments);
    return true;
}

void new_key_free(struct new_key *new_key)
{
    free(new_key->client);
    key_file_free(&new_key->file);
    deal_free(&new_key->deal);
    cluster_free(&new_key->cluster);
}
