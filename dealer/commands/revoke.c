/* A revocation is urgent and cannot conflict with anything, so it takes no lock. */
#include "dealer/changes/removal.h"
#include "dealer/commands/commands.h"

#include <stdio.h>

/* Repeating a revocation must not stop the key file that was granted in its place. */
static bool spare_replacement(const char *name, bool is_finished, struct error *err)
{
    if (is_finished)
        error_set(err, ERROR_CONFLICT, "this finished an earlier revocation of client %s", name);
    error_append(err, "; the newer key file of that name still works; to revoke it too, %s",
                 is_finished ? "repeat this command" : "run this with --unsafe, twice");
    return false;
}

static bool revoke_clients(struct cluster *cluster, const struct arguments *arguments,
                           struct removal *removal, struct error *err)
{
    const struct survey_item *key = removal_find_key(cluster, arguments->operands[0], err);
    if (key == NULL)
        return false;
    const char *name = arguments->value[FLAG_CLIENT];
    bool unsafe = has_flag(arguments, FLAG_UNSAFE);
    bool found = false;
    bool ok = true;
    struct removal earlier;
    *removal = removal_of_key(cluster, key);
    (void)snprintf(removal->name, sizeof(removal->name), "%s", name);
    /* The key may have been reshared since, so the nodes that can sign are counted anew. */
    for (size_t at = 0; removal_next_unfinished(cluster, &key->subject, name, &at, &earlier);) {
        removal->target.pin = earlier.target.pin;
        if (earlier.threshold < removal->threshold)
            removal->threshold = earlier.threshold;
        ok = removal_store(cluster, removal, 1, unsafe, err) && ok;
        found = true;
    }
    if (found && survey_next_client(&cluster->survey, &key->subject, name, &(size_t){0}) != NULL)
        return spare_replacement(name, ok, err);
    /* A grant that failed may have left a second client with this name. */
    const struct survey_item *client = NULL;
    for (size_t at = 0;
         (client = survey_next_client(&cluster->survey, &key->subject, name, &at)) != NULL;) {
        removal->target.pin = client->client.pin;
        ok = removal_store(cluster, removal, 1, unsafe, err) && ok;
        found = true;
    }
    if (found)
        return ok;
    error_set(err, ERROR_ARGUMENT,
              "key %s has no client %s, or it is revoked already; 'hermes-dealer status --json' "
              "lists its clients",
              key->key.name, name);
    removal_explain_unknown(cluster, err);
    return false;
}

int command_revoke(const struct arguments *arguments, struct error *err)
{
    if (!name_check(arguments->operands[0], "key", err))
        return EX_USAGE;
    struct cluster cluster = {.focus = focus_of(arguments)};
    struct removal removal;
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              cluster_survey(&cluster, arguments, err) &&
              revoke_clients(&cluster, arguments, &removal, err);
    if (ok) {
        printf("Revoked client %s of key %s on %s.\n", arguments->value[FLAG_CLIENT],
               arguments->operands[0], NAMES(&cluster, cluster.stored));
        removal_print_absent(&cluster, &removal);
    }
    cluster_free(&cluster);
    return exit_status(ok);
}
