#include "hermes/dealer/change.h"
#include "hermes/dealer/client.h"
#include "hermes/dealer/commands.h"
#include "hermes/dealer/deal.h"
#include "hermes/dealer/import.h"
#include "hermes/dealer/output.h"

#include <openssl/evp.h>
#include <stdio.h>

struct split {
    const struct arguments *arguments;
    struct cluster cluster;
    EVP_PKEY *secret;
    struct deal deal;
    struct key_file file;
    struct entry *client;
};

static bool check_name(const struct split *split, struct error *err)
{
    const char *name = split->arguments->value[FLAG_NAME];
    return survey_key_by_name(&split->cluster.survey, name) == NULL ||
           FAIL(err, ERROR_CONFLICT,
                "the name %s is already taken; choose another --name, or erase that key with "
                "'hermes-dealer delete %s --yes'",
                name, name);
}

/* Everything that can fail without the cluster having changed. */
static bool prepare(struct split *split, struct error *err)
{
    const struct arguments *arguments = split->arguments;
    const char *source = arguments->operands[0];
    const char *name = arguments->value[FLAG_NAME];
    if (!cluster_load(&split->cluster, arguments, NEEDS_ADMIN, err) ||
        !output_check(arguments, source, err))
        return false;
    split->secret = import_key(source, arguments->value[FLAG_PASSIN], err);
    if (split->secret == NULL || !change_begin(&split->cluster, arguments, err) ||
        !check_name(split, err) ||
        !deal_prepare(&split->deal, &split->cluster, split->secret, name,
                      (unsigned)arguments->number[FLAG_THRESHOLD], NULL, err))
        return false;
    split->client = client_enrol(&split->file, &split->cluster,
                                 split->deal.record->fields.key_entry, name, arguments, err);
    return split->client != NULL;
}

/* A failure withdraws the key, whose id is new and in no key file, so that the name is free. */
static bool commit(struct split *split, struct error *err)
{
    struct cluster *cluster = &split->cluster;
    if (deal_deliver(&split->deal, cluster, err) &&
        change_store(cluster, split->client, change_majority(cluster, split->arguments), err) &&
        client_confirm(&split->file, err) && output_publish(err))
        return true;
    struct error withdrawal;
    if (!change_bury(cluster, &split->deal.record->key.id, 1, &withdrawal))
        error_append(err, "; if the name is then taken, free it with 'hermes-dealer delete'");
    return false;
}

static void print_summary(const struct split *split)
{
    const struct record *record = split->deal.record;
    char names[NAME_LIST_SIZE];
    printf("Split key %s (%s, threshold %u) over nodes %s, and tested it.\n", record->key.name,
           record->epoch.scheme->name, record->epoch.threshold,
           roster_names(cluster_roster(&split->cluster), record->fields.members, names));
    deal_print_tolerance(&record->epoch);
    printf("Wrote %s: use it in place of the original, which was not changed.\n",
           split->arguments->value[FLAG_OUT]);
}

int command_split(const struct arguments *arguments, struct error *err)
{
    struct split split = {.arguments = arguments};
    bool ok = prepare(&split, err);
    EVP_PKEY_free(split.secret);
    ok = ok && commit(&split, err);
    if (ok)
        print_summary(&split);
    free(split.client);
    key_file_free(&split.file);
    deal_free(&split.deal);
    cluster_free(&split.cluster);
    return exit_status(ok);
}
