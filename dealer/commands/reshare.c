#include "dealer/changes/reshare_driver.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "dealer/commands/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NEEDS_FROM_KEY "--threshold and --passin need --from-key"

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!name_check(arguments->operands[i], "key", err))
            return false;
    }
    if (has_flag(arguments, FLAG_MAX_AGE) &&
        (!has_flag(arguments, FLAG_ENSURE) || has_flag(arguments, FLAG_FROM_KEY)))
        return FAIL(err, ERROR_ARGUMENT, "--max-age needs --ensure, and excludes --from-key");
    if (has_flag(arguments, FLAG_FROM_KEY))
        return arguments->operand_count == 1 ||
               FAIL(err, ERROR_ARGUMENT, "--from-key needs the name of exactly one key");
    return !has_flag(arguments, FLAG_THRESHOLD) || FAIL(err, ERROR_ARGUMENT, NEEDS_FROM_KEY);
}

static bool add_job(struct table *jobs, const struct survey_item *key, struct error *err)
{
    struct reshare_job *job = table_find_or_add(jobs, &key->subject, sizeof(*job));
    if (job == NULL)
        return FAIL_MEMORY(err);
    memcpy(job->name, key->key.name, sizeof(job->name));
    return true;
}

static bool choose_keys(const struct cluster *cluster, const struct arguments *arguments,
                        struct table *jobs, struct error *err)
{
    const struct survey_item *key = NULL;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        key = cluster_find_key(cluster, arguments->operands[i], err);
        if (key == NULL || !add_job(jobs, key, err))
            return false;
    }
    for (size_t at = 0; arguments->operand_count == 0 &&
                        (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        if (!add_job(jobs, key, err))
            return false;
    }
    /* A minority of the nodes may have lost its state, so it takes a majority to say "no keys". */
    return jobs->count > 0 || cluster_require(cluster, cluster_up(cluster),
                                              cluster_majority(cluster), "listing the keys", err);
}

/* A reshare would only renew it: it would bring no node a share, and end no leaver's. */
static bool is_fresh(const struct cluster *cluster, const struct survey_item *key, millis max_age)
{
    struct key_health health = cluster_key_health(cluster, key);
    return health.current != NULL && health.confirmed && health.age >= 0 && health.age < max_age &&
           health.stale == 0 && set_within(cluster_up(cluster) & health.expected, health.holders) &&
           health.current->roster_generation == cluster_roster(cluster)->generation;
}

static void drop_fresh_keys(const struct cluster *cluster, struct table *jobs, millis max_age)
{
    for (size_t i = jobs->count; i-- > 0;) {
        struct reshare_job *job = jobs->rows[i];
        if (is_fresh(cluster, survey_key_by_id(&cluster->survey, &job->key_id), max_age)) {
            table_remove(jobs, &job->key_id);
            free(job);
        }
    }
}

static bool prepare(struct cluster *cluster, const struct arguments *arguments, struct table *jobs,
                    struct error *err)
{
    bool unsafe = has_flag(arguments, FLAG_UNSAFE);
    if (!cluster_survey(cluster, arguments, err) || !choose_keys(cluster, arguments, jobs, err))
        return false;
    if (has_flag(arguments, FLAG_MAX_AGE))
        drop_fresh_keys(cluster, jobs, (millis)arguments->number[FLAG_MAX_AGE] * 1000);
    /* Lifting limits takes a quorum. Anyone else reshares within them. */
    if (!change_check_quorum(cluster, "", err)) {
        err->code = unsafe ? err->code : ERROR_NONE;
        return !unsafe;
    }
    if (!cluster_claim_quorum(cluster, err))
        return false;
    reshare_permit(cluster, jobs, unsafe);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct reshare_job *const *)a)->name, (*(struct reshare_job *const *)b)->name);
}

/* Prints a line for each key. It sorts the table by name, so table_find cannot be used after. */
static bool report(const struct cluster *cluster, const struct arguments *arguments,
                   struct table *jobs, struct error *err)
{
    bool quiet = has_flag(arguments, FLAG_QUIET);
    bool ok = true;
    if (jobs->count > 0)
        qsort(jobs->rows, jobs->count, sizeof(jobs->rows[0]), compare_names);
    else if (!quiet && has_flag(arguments, FLAG_MAX_AGE))
        result_unchanged("no key is due for a reshare");
    else if (!quiet)
        puts("There are no keys to reshare.");
    result_set("keys", json_array());
    result_changed(false);
    for (size_t i = 0; i < jobs->count; i++) {
        const struct reshare_job *job = jobs->rows[i];
        if (job->state != JOB_DONE) {
            if (!ok)
                output_note("%s", err->text);
            ok = FAIL(err, ERROR_CONFLICT, "key %s was not reshared: %s", job->name, job->why.text);
            result_append("failed", json_string(job->name));
            continue;
        }
        if (!quiet)
            printf("Reshared key %s: epoch %" PRIu64 " on nodes %s.\n", job->name,
                   job->epoch.number, NAMES(cluster, job->adopters));
        result_append("keys", json_pack("{ss sI so}", "key", job->name, "epoch",
                                        (json_int_t)job->epoch.number, "nodes",
                                        json_of_nodes(cluster_roster(cluster), job->adopters)));
        result_changed(true);
    }
    return ok;
}

int command_reshare(const struct arguments *arguments, struct error *err)
{
    if (!check_usage(arguments, err))
        return EX_USAGE;
    if (has_flag(arguments, FLAG_FROM_KEY))
        return command_reshare_from_key(arguments, err);
    struct cluster cluster = {.focus = focus_of(arguments)};
    struct table jobs = {0};
    bool ok =
        cluster_load(&cluster, arguments,
                     has_flag(arguments, FLAG_UNSAFE) ? NEEDS_ADMIN : NEEDS_ADMIN_OR_CRON, err);
    if (cluster.key_passin != NULL) {
        error_set(err, ERROR_ARGUMENT, NEEDS_FROM_KEY);
        cluster_free(&cluster);
        return EX_USAGE;
    }
    ok = ok && prepare(&cluster, arguments, &jobs, err);
    if (ok) {
        reshare_drive(&cluster, &jobs, has_flag(arguments, FLAG_QUIET));
        ok = report(&cluster, arguments, &jobs, err);
    }
    for (size_t i = 0; i < jobs.count; i++)
        free(jobs.rows[i]);
    table_free(&jobs);
    cluster_free(&cluster);
    return exit_status(ok);
}
