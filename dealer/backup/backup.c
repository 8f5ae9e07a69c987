#include "config/file.h"
#include "dealer/backup/backup_file.h"
#include "dealer/backup/collect.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/policy/policy_change.h"

#include <inttypes.h>
#include <stdio.h>

/* Reading it back shows that `restore` will take it. */
static bool make_file(struct cluster *cluster, struct buffer *file, struct error *err)
{
    const struct credentials *own = &cluster->credentials;
    struct buffer records = {0};
    struct buffer answers = {0};
    struct backup read_back = {0};
    bool ok = collect_shares(cluster, &records, &answers, err);
    cluster_hang_up(cluster);
    const struct backup_contents contents = {
        .date = clock_date(),
        .chain = &own->chain,
        .roster_entry = own->roster_entry,
        .config = &cluster->survey,
        .records = buffer_span(&records),
        .answers = buffer_span(&answers),
    };
    ok = ok && backup_encode(&contents, file, err) &&
         backup_parse(&read_back, buffer_span(file), &own->chain.cluster, err);
    backup_free(&read_back);
    buffer_free(&records);
    buffer_free(&answers);
    return ok;
}

static void print_summary(const struct cluster *cluster, const char *path)
{
    const struct policy_terms *terms = &cluster->credentials.chain.newest->terms;
    size_t keys = survey_count(&cluster->survey, ENTRY_KEY);
    char names[ADMIN_LIST_SIZE];
    printf("Wrote %s: %zu key%s under policy %" PRIu64 ". It opens with %u of the admins %s.\n",
           path, keys, keys == 1 ? "" : "s", terms->version, terms->quorum,
           policy_admin_names(terms, (1U << terms->admin_count) - 1, names));
}

static bool has_entries_of(const struct survey *saved, const struct survey *config)
{
    for (size_t i = 0; i < config->items.count; i++) {
        const struct survey_item *item = config->items.rows[i];
        const struct survey_item *copy = table_find(&saved->items, &item->subject);
        if (item->entry->kind != ENTRY_ROSTER &&
            (copy == NULL || !id_equal(&copy->entry->content_hash, &item->entry->content_hash)))
            return false;
    }
    return true;
}

/* Shares of any epoch make the same keys, so a reshare does not outdate a backup. */
static bool is_up_to_date(const struct cluster *cluster, const struct arguments *arguments)
{
    const char *path = arguments->value[FLAG_OUT];
    const struct credentials *own = &cluster->credentials;
    struct buffer file = {0};
    struct backup saved = {0};
    struct error ignored;
    bool same = ensure_finds_file(arguments, path) &&
                file_read_up_to(path, BACKUP_MAX, "backup", &file, &ignored) &&
                backup_parse(&saved, buffer_span(&file), &own->chain.cluster, &ignored) &&
                id_equal(chain_hash(&saved.chain), chain_hash(&own->chain)) &&
                id_equal(&saved.roster_entry->content_hash, &own->roster_entry->content_hash) &&
                has_entries_of(&saved.config, &cluster->survey);
    backup_free(&saved);
    buffer_free(&file);
    return same;
}

static bool back_up(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->value[FLAG_OUT];
    struct buffer file = {0};
    if (is_up_to_date(cluster, arguments)) {
        result_unchanged("%s has the present policy, roster, keys and clients", path);
        return true;
    }
    bool ok = output_check(arguments, NULL, err) && make_file(cluster, &file, err) &&
              output_prepare(path, buffer_span(&file), has_flag(arguments, FLAG_FORCE), err) &&
              output_publish(err);
    if (ok)
        print_summary(cluster, path);
    buffer_free(&file);
    return ok;
}

static void report(const struct cluster *cluster, const char *path)
{
    const struct survey_item *key = NULL;
    result_text("file", path);
    policy_report(&cluster->credentials.chain);
    result_set("keys", json_array());
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;)
        result_append("keys", json_string(key->key.name));
}

/* Fewer nodes than a majority could all have missed a key, or a revocation. */
int command_backup(const struct arguments *arguments, struct error *err)
{
    struct cluster cluster = {0};
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_CRON, err) &&
              ensure_output_check(arguments, NULL, err) &&
              cluster_survey(&cluster, arguments, err) &&
              cluster_require(&cluster, cluster_up(&cluster), cluster_majority(&cluster),
                              "a backup", err) &&
              back_up(&cluster, arguments, err);
    if (ok)
        report(&cluster, arguments->value[FLAG_OUT]);
    cluster_free(&cluster);
    return exit_status(ok);
}
