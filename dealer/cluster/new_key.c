#include "dealer/cluster/new_key.h"

#include "dealer/cli/output_files.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/cluster/removal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool enrolment_begin(struct enrolment *enrolment, struct error *err)
{
    const char *name = enrolment->arguments->value[FLAG_NAME];
    return change_begin(&enrolment->cluster, enrolment->arguments, err) &&
           (survey_count(&enrolment->cluster.survey, ENTRY_KEY) < CLUSTER_KEYS_MAX ||
            FAIL(err, ERROR_BUSY,
                 "a cluster has room for %d keys; delete some, or add another cluster",
                 CLUSTER_KEYS_MAX)) &&
           (survey_key_by_name(&enrolment->cluster.survey, name) == NULL ||
            FAIL(err, ERROR_CONFLICT,
                 "the name %s is already taken; choose another --name, or erase that key with "
                 "'hermes-dealer delete %s --yes'",
                 name, name));
}

/* Adds to `err` what the withdrawal left behind. */
static void withdraw(struct cluster *cluster, const struct record *record, struct error *err)
{
    struct error ignored;
    char names[NAME_LIST_SIZE];
    node_set members = record->fields.members;
    bool buried = change_bury(cluster, &record->key.id, 1, &ignored);
    if (!set_within(members, cluster_up(cluster))) {
        cluster_reconnect(cluster);
        buried = change_bury(cluster, &record->key.id, 1, &ignored) || buried;
    }
    node_set remaining = members & ~cluster->stored;
    if (set_size(remaining) >= record->key.threshold) {
        struct removal removal = {record->key.id, record->key.id,
                                  .threshold = record->key.threshold};
        memcpy(removal.name, record->key.name, sizeof(removal.name));
        removal_mark_unfinished(cluster, &removal);
        error_prefix(err,
                     "nodes %s may keep shares that make the key until 'hermes-dealer delete %s "
                     "--yes' succeeds",
                     roster_names(cluster_roster(cluster), remaining, names), record->key.name);
    }
    if (!buried)
        error_append(err, "; if the name is then taken, free it with 'hermes-dealer delete'");
}

/* A failure withdraws the key, whose id is new and in no key file, so that the name is free. */
static bool commit(struct enrolment *enrolment, struct error *err)
{
    struct cluster *cluster = &enrolment->cluster;
    if (deal_deliver(&enrolment->deal, cluster, err) &&
        change_store(cluster, enrolment->client, change_majority(cluster, enrolment->arguments),
                     err) &&
        client_confirm(&enrolment->file, err) && output_publish(err))
        return true;
    withdraw(cluster, enrolment->deal.record, err);
    return false;
}

bool enrolment_finish(struct enrolment *enrolment, const char *verb, struct error *err)
{
    const struct record *record = enrolment->deal.record;
    char names[NAME_LIST_SIZE];
    enrolment->client =
        client_enrol(&enrolment->file, &enrolment->cluster, record->fields.key_entry,
                     record->key.name, enrolment->arguments, err);
    if (enrolment->client == NULL || !commit(enrolment, err))
        return false;
    cluster_hang_up(&enrolment->cluster);
    printf("%s key %s (%s, threshold %u) over nodes %s, and tested it.\n", verb, record->key.name,
           record->epoch.scheme->name, record->epoch.threshold,
           roster_names(cluster_roster(&enrolment->cluster), record->fields.members, names));
    deal_print_tolerance(&record->epoch);
    return true;
}

void enrolment_free(struct enrolment *enrolment)
{
    free(enrolment->client);
    key_file_free(&enrolment->file);
    deal_free(&enrolment->deal);
    cluster_free(&enrolment->cluster);
}
