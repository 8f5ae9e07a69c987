#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/deal.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/cluster/records.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/keys.h"
#include "dealer/import/import.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

struct redeal {
    const struct arguments *arguments;
    struct cluster cluster;
    EVP_PKEY *secret;
    struct deal deal;
    struct key_file trial; /* a key file with the tester's identity, for the test; never written */
    unsigned old_threshold;
    node_set old_nodes; /* that may hold a share of an earlier deal */
    bool is_needless;   /* by --ensure */
};

/* When the threshold is raised, the nodes that miss the deal may be enough for the old one. */
static bool check_left_behind(const struct redeal *redeal, node_set reached, const char *advice,
                              struct error *err)
{
    node_set behind = redeal->old_nodes & ~reached;
    if (set_size(behind) < redeal->old_threshold)
        return true;
    error_set(err, ERROR_UNREACHABLE,
              "nodes %s can still sign with their old shares, of threshold %u, and 'delete' and "
              "'revoke' would not count them; %s",
              NAMES(&redeal->cluster, behind), redeal->old_threshold, advice);
    return false;
}

static void keep(const struct redeal *redeal, const struct survey_item *key)
{
    struct key_health health = cluster_key_health(&redeal->cluster, key);
    result_key(key->key.name, health.current, cluster_roster(&redeal->cluster), health.holders);
    result_changed(false);
    if (!has_flag(redeal->arguments, FLAG_QUIET))
        result_unchanged("key %s has threshold %u, and the nodes have its shares", key->key.name,
                         key->key.threshold);
}

/* Everything that can fail without the cluster having changed. */
static bool prepare(struct redeal *redeal, struct error *err)
{
    const struct arguments *arguments = redeal->arguments;
    struct cluster *cluster = &redeal->cluster;
    const char *name = arguments->operands[0];
    const char *source = arguments->value[FLAG_FROM_KEY];
    if (!cluster_load(cluster, arguments, NEEDS_ADMIN, err))
        return false;
    redeal->secret = import_key(source, cluster->key_passin, err);
    if (redeal->secret == NULL || !change_begin(cluster, arguments, err))
        return false;
    const struct survey_item *key = cluster_find_key(cluster, name, err);
    if (key == NULL)
        return false;
    if (!deal_key_matches(redeal->secret, &key->key))
        return FAIL(err, ERROR_CONFLICT,
                    "%s is not the original of key %s; name the file that was split, or split this "
                    "one under a new name",
                    source, name);
    unsigned threshold = has_flag(arguments, FLAG_THRESHOLD)
                             ? (unsigned)arguments->number[FLAG_THRESHOLD]
                             : key->key.threshold;
    if (has_flag(arguments, FLAG_ENSURE) && ensure_is_dealt(cluster, key, threshold)) {
        redeal->is_needless = true;
        keep(redeal, key);
        return true;
    }
    redeal->old_threshold = records_lowest_threshold(cluster, key);
    redeal->old_nodes = cluster_key_health(cluster, key).expected;
    return deal_prepare(&redeal->deal, cluster, redeal->secret, name, threshold, key, err) &&
           (has_flag(arguments, FLAG_UNSAFE) ||
            check_left_behind(redeal, cluster_up(cluster),
                              "start them first, or override this with --unsafe", err)) &&
           client_file_make(&redeal->trial, cluster, redeal->deal.record->fields.key_entry,
                            cluster_tester(cluster), "admin", RIGHT_SIGN, err);
}

static bool check_adopted(const struct redeal *redeal, struct error *err)
{
    const struct cluster *cluster = &redeal->cluster;
    const struct record *record = redeal->deal.record;
    const struct survey_item *key = survey_key_by_id(&cluster->survey, &record->key.id);
    node_set adopters = key != NULL ? key_adopters(key, cluster_up(cluster), &record->epoch) : 0;
    if (check_left_behind(redeal, adopters,
                          "the new shares work, so bring those nodes back until 'hermes-dealer "
                          "status' is healthy",
                          err))
        return true;
    if (!has_flag(redeal->arguments, FLAG_UNSAFE))
        return false;
    output_note("warning: %s", err->text);
    return true;
}

static bool commit(struct redeal *redeal, struct error *err)
{
    if (deal_deliver(&redeal->deal, &redeal->cluster, err))
        return client_confirm(&redeal->cluster, &redeal->trial, err) && check_adopted(redeal, err);
    error_append(err, "; until this command succeeds, the key may not be able to reshare");
    return false;
}

static void report(const struct redeal *redeal)
{
    const struct record *record = redeal->deal.record;
    result_key(record->key.name, &record->epoch, cluster_roster(&redeal->cluster),
               record->fields.members);
    if (has_flag(redeal->arguments, FLAG_QUIET))
        return;
    printf("Dealt epoch %" PRIu64 " of key %s (%s, threshold %u) to nodes %s, and tested it.\n",
           record->epoch.number, record->key.name, record->epoch.scheme->name,
           record->epoch.threshold, NAMES(&redeal->cluster, record->fields.members));
    deal_print_tolerance(&record->epoch);
    puts("Its key files keep working.");
}

int command_reshare_from_key(const struct arguments *arguments, struct error *err)
{
    struct redeal redeal = {.arguments = arguments, .cluster.focus = focus_of(arguments)};
    bool ok = prepare(&redeal, err);
    EVP_PKEY_free(redeal.secret);
    ok = ok && (redeal.is_needless || commit(&redeal, err));
    cluster_hang_up(&redeal.cluster);
    if (ok && !redeal.is_needless)
        report(&redeal);
    key_file_free(&redeal.trial);
    deal_free(&redeal.deal);
    cluster_free(&redeal.cluster);
    return exit_status(ok);
}
