#include "dealer/cli/output_files.h"
#include "dealer/cluster/reshare_driver.h"
#include "dealer/commands/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!name_check(arguments->operands[i], "key", err))
            return false;
    }
    if (has_flag(arguments, FLAG_FROM_KEY))
        return arguments->operand_count == 1 ||
               FAIL(err, ERROR_ARGUMENT, "--from-key needs the name of exactly one key");
    return (!has_flag(arguments, FLAG_THRESHOLD) && !has_flag(arguments, FLAG_PASSIN)) ||
           FAIL(err, ERROR_ARGUMENT, "--threshold and --passin need --from-key");
}

static bool add_errand(struct table *errands, const struct survey_item *key, struct error *err)
{
    if (table_find(errands, &key->subject) != NULL)
        return true;
    struct errand *errand = calloc(1, sizeof(*errand));
    if (errand == NULL)
        return FAIL_MEMORY(err);
    errand->key_id = key->subject;
    memcpy(errand->name, key->key.name, sizeof(errand->name));
    if (table_insert(errands, errand))
        return true;
    free(errand);
    return FAIL_MEMORY(err);
}

static bool choose_keys(const struct cluster *cluster, const struct arguments *arguments,
                        struct table *errands, struct error *err)
{
    const struct survey_item *key = NULL;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        key = cluster_find_key(cluster, arguments->operands[i], err);
        if (key == NULL || !add_errand(errands, key, err))
            return false;
    }
    for (size_t at = 0; arguments->operand_count == 0 &&
                        (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        if (!add_errand(errands, key, err))
            return false;
    }
    /* A few empty nodes must not pass for a cluster with nothing to do. */
    return errands->count > 0 ||
           cluster_require(cluster, cluster_up(cluster), cluster_majority(cluster),
                           "listing the keys", err);
}

static bool prepare(struct cluster *cluster, const struct arguments *arguments,
                    struct table *errands, struct error *err)
{
    bool unsafe = has_flag(arguments, FLAG_UNSAFE);
    if (!cluster_load(cluster, arguments, unsafe ? NEEDS_ADMIN : NEEDS_ADMIN_OR_CRON, err) ||
        !cluster_survey(cluster, arguments, err) || !choose_keys(cluster, arguments, errands, err))
        return false;
    if (cluster->credentials.role == ROLE_ADMIN)
        leaders_permit(cluster, errands, unsafe);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct errand *const *)a)->name, (*(struct errand *const *)b)->name);
}

/* One line for each key, by name, after which the table cannot be searched. */
static bool report(const struct cluster *cluster, struct table *errands, bool quiet,
                   struct error *err)
{
    bool ok = true;
    if (errands->count > 0)
        qsort(errands->rows, errands->count, sizeof(errands->rows[0]), compare_names);
    else if (!quiet)
        puts("There are no keys to reshare.");
    for (size_t i = 0; i < errands->count; i++) {
        const struct errand *errand = errands->rows[i];
        char names[NAME_LIST_SIZE];
        if (errand->state != ERRAND_DONE) {
            if (!ok)
                output_note("%s", err->text);
            ok = FAIL(err, ERROR_CONFLICT, "key %s was not reshared: %s", errand->name,
                      errand->why.text);
        } else if (!quiet) {
            printf("Reshared key %s: epoch %" PRIu64 " on nodes %s.\n", errand->name,
                   errand->epoch.number,
                   roster_names(cluster_roster(cluster), errand->adopters, names));
        }
    }
    return ok;
}

int command_reshare(const struct arguments *arguments, struct error *err)
{
    if (!check_usage(arguments, err))
        return EX_USAGE;
    if (has_flag(arguments, FLAG_FROM_KEY))
        return command_reshare_from_key(arguments, err);
    struct cluster cluster = {0};
    struct table errands = {0};
    bool ok = prepare(&cluster, arguments, &errands, err);
    if (ok) {
        bool quiet = has_flag(arguments, FLAG_QUIET);
        leaders_reshare(&cluster, &errands, quiet);
        ok = report(&cluster, &errands, quiet, err);
    }
    for (size_t i = 0; i < errands.count; i++)
        free(errands.rows[i]);
    table_free(&errands);
    cluster_free(&cluster);
    return exit_status(ok);
}
