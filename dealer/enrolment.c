#include "hermes/dealer/enrolment.h"

#include "hermes/dealer/change.h"
#include "hermes/dealer/client.h"
#include "hermes/dealer/output.h"

#include <stdio.h>
#include <stdlib.h>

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

/* A failure withdraws the key, whose id is new and in no key file, so that the name is free. */
static bool commit(struct enrolment *enrolment, struct error *err)
{
    struct cluster *cluster = &enrolment->cluster;
    if (deal_deliver(&enrolment->deal, cluster, err) &&
        change_store(cluster, enrolment->client, change_majority(cluster, enrolment->arguments),
                     err) &&
        client_confirm(&enrolment->file, err) && output_publish(err))
        return true;
    struct error withdrawal;
    if (!change_bury(cluster, &enrolment->deal.record->key.id, 1, &withdrawal))
        error_append(err, "; if the name is then taken, free it with 'hermes-dealer delete'");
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
