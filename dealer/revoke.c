/* A revocation is urgent and cannot conflict with anything, so it takes no lock. */
#include "hermes/dealer/change.h"
#include "hermes/dealer/commands.h"

#include <stdio.h>

/* So many that fewer than k are left to serve the client. */
static unsigned nodes_needed(const struct cluster *cluster, const struct survey_item *key)
{
    const struct epoch *current = cluster_key_health(cluster, key).current;
    unsigned nodes = set_size(cluster_roster(cluster)->nodes);
    unsigned threshold = key->key.threshold;
    if (current != NULL && current->threshold < threshold)
        threshold = current->threshold;
    return nodes >= threshold ? nodes - threshold + 1 : 1;
}

static bool bury_clients(struct cluster *cluster, const struct arguments *arguments,
                         struct error *err)
{
    const char *name = arguments->value[FLAG_CLIENT];
    const struct survey_item *key = cluster_find_key(cluster, arguments->operands[0], err);
    if (key == NULL)
        return false;
    size_t at = 0;
    const struct survey_item *client =
        survey_next_client(&cluster->survey, &key->subject, name, &at);
    if (client == NULL)
        return FAIL(err, ERROR_ARGUMENT,
                    "key %s has no client %s, or it is revoked already; 'hermes-dealer status "
                    "--json' lists its clients",
                    key->key.name, name);
    unsigned needed = has_flag(arguments, FLAG_UNSAFE) ? 1 : nodes_needed(cluster, key);
    bool ok = true;
    /* A grant that failed may have left a second client with this name. */
    for (; client != NULL; client = survey_next_client(&cluster->survey, &key->subject, name, &at))
        ok = change_bury(cluster, &client->subject, needed, err) && ok;
    if (!ok)
        error_append(err, "; until those nodes hear of it from the others, the key file may still "
                          "work through them");
    return ok;
}

int command_revoke(const struct arguments *arguments, struct error *err)
{
    if (!name_check(arguments->operands[0], "key", err))
        return EX_USAGE;
    struct cluster cluster = {0};
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN, err) &&
              cluster_survey(&cluster, arguments, err) && bury_clients(&cluster, arguments, err);
    if (ok) {
        char names[NAME_LIST_SIZE];
        printf("Revoked client %s of key %s on %s.\n", arguments->value[FLAG_CLIENT],
               arguments->operands[0],
               roster_names(cluster_roster(&cluster), cluster.stored, names));
        change_print_absent(&cluster, ALL_NODES);
    }
    cluster_free(&cluster);
    return exit_status(ok);
}
