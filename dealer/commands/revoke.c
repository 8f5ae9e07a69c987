/* A revocation is urgent and cannot conflict with anything, so it takes no lock. */
#include "dealer/changes/removal.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/polling.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/keys.h"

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

static bool has_client(const struct cluster *cluster, const struct survey_item *key,
                       const char *name)
{
    struct removal unfinished;
    return survey_next_client(&cluster->survey, &key->subject, name, &(size_t){0}) != NULL ||
           removal_next_unfinished(cluster, &key->subject, name, &(size_t){0}, &unfinished);
}

static bool revoke_clients(struct cluster *cluster, const struct arguments *arguments,
                           const struct survey_item *key, struct removal *removal,
                           struct error *err)
{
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
    }
    return ok;
}

static bool revoke_on_key(struct cluster *cluster, const struct arguments *arguments,
                          const struct survey_item *key, struct error *err)
{
    struct removal removal;
    if (!revoke_clients(cluster, arguments, key, &removal, err))
        return false;
    printf("Revoked client %s of key %s on %s.\n", arguments->value[FLAG_CLIENT], key->key.name,
           NAMES(cluster, cluster->stored));
    removal_print_absent(cluster, &removal);
    result_append("keys", json_string(key->key.name));
    result_changed(true);
    return true;
}

static bool fail_as_half_deleted(const char *name, struct error *err)
{
    return FAIL(err, ERROR_CONFLICT,
                "the deletion of key %s is unfinished; repeat 'hermes-dealer delete %s --yes'",
                name, name);
}

/* A key that is gone has no client either, once its deletion is finished. */
static bool confirm_absent(const struct cluster *cluster, const struct arguments *arguments,
                           struct error *err)
{
    const char *name = arguments->operands[0];
    struct removal unfinished;
    if (removal_next_unfinished(cluster, NULL, name, &(size_t){0}, &unfinished))
        return fail_as_half_deleted(name, err);
    if (!ensure_can_tell(cluster, arguments, name, err))
        return false;
    result_unchanged("there is no client %s of a key %s", arguments->value[FLAG_CLIENT], name);
    return true;
}

static bool revoke_on_named_key(struct cluster *cluster, const struct arguments *arguments,
                                struct error *err)
{
    const char *name = arguments->value[FLAG_CLIENT];
    bool is_ensuring = has_flag(arguments, FLAG_ENSURE);
    if (is_ensuring && survey_key_by_name(&cluster->survey, arguments->operands[0]) == NULL)
        return confirm_absent(cluster, arguments, err);
    const struct survey_item *key = removal_find_key(cluster, arguments->operands[0], err);
    if (key == NULL)
        return false;
    if (has_client(cluster, key, name))
        return revoke_on_key(cluster, arguments, key, err);
    if (is_ensuring)
        return confirm_absent(cluster, arguments, err);
    error_set(err, ERROR_ARGUMENT,
              "key %s has no client %s, or it is revoked already; 'hermes-dealer status --json' "
              "lists its clients",
              key->key.name, name);
    removal_explain_unknown(cluster, err);
    return false;
}

/* Such a key's clients can no longer be listed, but may work on nodes that missed the deletion. */
static size_t report_half_deleted(const struct cluster *cluster)
{
    struct removal unfinished;
    struct error why;
    size_t count = 0;
    for (size_t at = 0; removal_next_unfinished(cluster, NULL, NULL, &at, &unfinished); count++) {
        (void)fail_as_half_deleted(unfinished.name, &why);
        output_note("%s", why.text);
        result_append("failed", json_string(unfinished.name));
    }
    return count;
}

/* It goes on after a failure, and revokes what it sees even if it may not see everything. */
static bool revoke_on_all_keys(struct cluster *cluster, const struct arguments *arguments,
                               struct error *err)
{
    const char *name = arguments->value[FLAG_CLIENT];
    const struct survey_item *key = NULL;
    struct error why;
    size_t failed = report_half_deleted(cluster);
    size_t found = failed;
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        if (!change_check_owner(cluster, &key->key, &why) || !has_client(cluster, key, name))
            continue;
        found++;
        if (!revoke_on_key(cluster, arguments, key, &why)) {
            output_note("key %s: %s", key->key.name, why.text);
            result_append("failed", json_string(key->key.name));
            failed++;
        }
    }
    if (failed > 0)
        return FAIL(err, ERROR_CONFLICT,
                    "client %s may still work on %zu of its %zu keys; mend the faults above, and "
                    "repeat this command",
                    name, failed, found);
    if (!ensure_can_tell(cluster, arguments, NULL, err))
        return false;
    if (found == 0 && has_flag(arguments, FLAG_ENSURE))
        result_unchanged("no key has a client %s", name);
    return found > 0 || has_flag(arguments, FLAG_ENSURE) ||
           FAIL(err, ERROR_ARGUMENT,
                "no key has a client %s, or it is revoked already; 'hermes-dealer status --json' "
                "lists the clients",
                name);
}

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    if (has_flag(arguments, FLAG_ALL_KEYS))
        return arguments->operand_count == 0 ||
               FAIL(err, ERROR_ARGUMENT, "give a key's name or --all-keys, and not both");
    if (arguments->operand_count == 0)
        return FAIL(err, ERROR_ARGUMENT,
                    "an argument is missing: revoke NAME --client CLIENT, or give --all-keys");
    return name_check(arguments->operands[0], "key", err);
}

int command_revoke(const struct arguments *arguments, struct error *err)
{
    if (!check_usage(arguments, err))
        return EX_USAGE;
    struct cluster cluster = {.focus = focus_of(arguments)};
    result_text("client", arguments->value[FLAG_CLIENT]);
    result_set("keys", json_array());
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              cluster_survey(&cluster, arguments, err) &&
              (has_flag(arguments, FLAG_ALL_KEYS) ? revoke_on_all_keys(&cluster, arguments, err)
                                                  : revoke_on_named_key(&cluster, arguments, err));
    cluster_free(&cluster);
    return exit_status(ok);
}
