#include "dealer/changes/reshare_driver.h"
#include "dealer/cli/output_files.h"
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

static bool add_job(struct table *reshare_jobs, const struct survey_item *key, struct error *err)
{
    if (table_find(reshare_jobs, &key->subject) != NULL)
        return true;
    struct reshare_job *reshare_job = calloc(1, sizeof(*reshare_job));
    if (reshare_job == NULL)
        return FAIL_MEMORY(err);
    reshare_job->key_id = key->subject;
    memcpy(reshare_job->name, key->key.name, sizeof(reshare_job->name));
    if (table_insert(reshare_jobs, reshare_job))
        return true;
    free(reshare_job);
    return FAIL_MEMORY(err);
}

static bool choose_keys(const struct cluster *cluster, const struct arguments *arguments,
                        struct table *reshare_jobs, struct error *err)
{
    const struct survey_item *key = NULL;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        key = cluster_find_key(cluster, arguments->operands[i], err);
        if (key == NULL || !add_job(reshare_jobs, key, err))
            return false;
    }
    for (size_t at = 0; arguments->operand_count == 0 &&
                        (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        if (!add_job(reshare_jobs, key, err))
            return false;
    }
    /* A few empty nodes must not pass for a cluster with nothing to do. */
    return reshare_jobs->count > 0 ||
           cluster_require(cluster, cluster_up(cluster), cluster_majority(cluster),
                           "listing the keys", err);
}

static bool prepare(struct cluster *cluster, const struct arguments *arguments,
                    struct table *reshare_jobs, struct error *err)
{
    bool unsafe = has_flag(arguments, FLAG_UNSAFE);
    if (!cluster_load(cluster, arguments, unsafe ? NEEDS_ADMIN : NEEDS_ADMIN_OR_CRON, err) ||
        !cluster_survey(cluster, arguments, err) ||
        !choose_keys(cluster, arguments, reshare_jobs, err))
        return false;
    if (cluster->credentials.role == ROLE_ADMIN)
        leaders_permit(cluster, reshare_jobs, unsafe);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct reshare_job *const *)a)->name, (*(struct reshare_job *const *)b)->name);
}

/* One line for each key, by name, after which the table cannot be searched. */
static bool report(const struct cluster *cluster, struct table *reshare_jobs, bool quiet,
                   struct error *err)
{
    bool ok = true;
    if (reshare_jobs->count > 0)
        qsort(reshare_jobs->rows, reshare_jobs->count, sizeof(reshare_jobs->rows[0]),
              compare_names);
    else if (!quiet)
        puts("There are no keys to reshare.");
    for (size_t i = 0; i < reshare_jobs->count; i++) {
        const struct reshare_job *reshare_job = reshare_jobs->rows[i];
        char names[NAME_LIST_SIZE];
        if (reshare_job->state != ERRAND_DONE) {
            if (!ok)
                output_note("%s", err->text);
            ok = FAIL(err, ERROR_CONFLICT, "key %s was not reshared: %s", reshare_job->name,
                      reshare_job->why.text);
        } else if (!quiet) {
            printf("Reshared key %s: epoch %" PRIu64 " on nodes %s.\n", reshare_job->name,
                   reshare_job->epoch.number,
                   roster_names(cluster_roster(cluster), reshare_job->adopters, names));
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
    struct table reshare_jobs = {0};
    bool ok = prepare(&cluster, arguments, &reshare_jobs, err);
    if (ok) {
        bool quiet = has_flag(arguments, FLAG_QUIET);
        leaders_reshare(&cluster, &reshare_jobs, quiet);
        ok = report(&cluster, &reshare_jobs, quiet, err);
    }
    for (size_t i = 0; i < reshare_jobs.count; i++)
        free(reshare_jobs.rows[i]);
    table_free(&reshare_jobs);
    cluster_free(&cluster);
    return exit_status(ok);
}
