#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/ensure/keys.h"
#include "dealer/ensure/proposals.h"
#include "dealer/policy/propose.h"

#include <stdio.h>

static bool check_name(const struct cluster *cluster, const struct survey_item *key,
                       const char *name, struct error *err)
{
    size_t at = 0;
    return survey_next_client(&cluster->survey, &key->subject, name, &at) == NULL ||
           FAIL(err, ERROR_CONFLICT,
                "key %s already has a client %s; choose another --client, or first run "
                "'hermes-dealer revoke %s --client %s'",
                key->key.name, name, key->key.name, name);
}

/* A failure revokes the client to free its name. That is safe, since its file was not written. */
static bool commit(struct cluster *cluster, const struct arguments *arguments,
                   const struct entry *client, struct key_file *file, struct error *err)
{
    if (cluster->is_proposing)
        return propose_entry(cluster, arguments, client, err);
    const struct target target = {file->key.id, file->credentials.identity.pin, file->key.owner};
    if (change_store(cluster, client, change_majority(cluster, arguments), err) &&
        client_confirm(cluster, file, err) && output_publish(err))
        return true;
    struct error withdrawal;
    if (!store_tombstone(cluster, &target, 1, &withdrawal))
        error_append(err, "; if the name is then taken, free it with 'hermes-dealer revoke'");
    return false;
}

static void print_summary(const struct cluster *cluster, const struct arguments *arguments)
{
    if (cluster->is_proposing) {
        printf("Wrote %s, which works once the proposal is approved.\n",
               arguments->value[FLAG_OUT]);
        return;
    }
    printf("Wrote %s for client %s of key %s, and tested it.\n", arguments->value[FLAG_OUT],
           arguments->value[FLAG_CLIENT], arguments->operands[0]);
    if ((arguments->number[FLAG_ALLOW] & RIGHT_DECRYPT) != 0)
        puts("Whoever may decrypt can also sign anything.");
    change_print_absent(cluster, ALL_NODES);
}

static bool keep(const struct cluster *cluster, const struct arguments *arguments,
                 const struct survey_item *key, struct error *err)
{
    const char *name = arguments->value[FLAG_CLIENT];
    if (!ensure_client(cluster, arguments, key, name, err))
        return false;
    result_unchanged("%s is the key file of client %s of key %s", arguments->value[FLAG_OUT], name,
                     key->key.name);
    return true;
}

static bool grant(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->value[FLAG_CLIENT];
    const struct survey_item *key = cluster_find_key(cluster, arguments->operands[0], err);
    if (key == NULL || !change_check_owner(cluster, &key->key, err))
        return false;
    if (!check_name(cluster, key, name, err))
        return has_flag(arguments, FLAG_ENSURE) && keep(cluster, arguments, key, err);
    if (ensure_is_grant_proposed(cluster, arguments, key)) {
        ensure_keep_proposal(arguments);
        return true;
    }
    if (has_flag(arguments, FLAG_ENSURE) && !output_check(arguments, NULL, err))
        return false;
    struct key_file file = {0};
    struct entry *client = client_enrol(&file, cluster, key->entry, name, arguments, err);
    bool ok = client != NULL && commit(cluster, arguments, client, &file, err);
    if (ok)
        print_summary(cluster, arguments);
    free(client);
    key_file_free(&file);
    return ok;
}

int command_grant(const struct arguments *arguments, struct error *err)
{
    if (!name_check(arguments->operands[0], "key", err))
        return EX_USAGE;
    struct cluster cluster = {.focus = focus_of(arguments)};
    cluster.focus.adds_client = true;
    /* A revocation has no name, so only the whole config shows that of a proposed client. */
    if (has_flag(arguments, FLAG_ENSURE) && has_flag(arguments, FLAG_PROPOSAL))
        cluster.focus = (struct focus){0};
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              ensure_output_check(arguments, NULL, err) && change_begin(&cluster, arguments, err) &&
              grant(&cluster, arguments, err);
    if (ok) {
        result_text("key", arguments->operands[0]);
        result_text("client", arguments->value[FLAG_CLIENT]);
        result_text("file", arguments->value[FLAG_OUT]);
    }
    cluster_free(&cluster);
    return exit_status(ok);
}
