#include "dealer/backup/backup_file.h"
#include "dealer/backup/collect.h"
#include "dealer/cli/output_files.h"
#include "dealer/commands/commands.h"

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

/* Fewer nodes than a majority could all have missed a key, or a revocation. */
int command_backup(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->value[FLAG_OUT];
    struct cluster cluster = {0};
    struct buffer file = {0};
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_CRON, err) &&
              output_check(arguments, NULL, err) && cluster_survey(&cluster, arguments, err) &&
              cluster_require(&cluster, cluster_up(&cluster), cluster_majority(&cluster),
                              "a backup", err) &&
              make_file(&cluster, &file, err) &&
              output_prepare(path, buffer_span(&file), has_flag(arguments, FLAG_FORCE), err) &&
              output_publish(err);
    if (ok)
        print_summary(&cluster, path);
    buffer_free(&file);
    cluster_free(&cluster);
    return exit_status(ok);
}
