#include "dealer/ensure/keys.h"

#include "config/key_file.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/deal.h"
#include "dealer/cluster/explain.h"
#include "dealer/ensure/files.h"
#include "dealer/ensure/proposals.h"
#include "dealer/import/import.h"
#include "protocol/deal_advice.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

static bool check_terms(const struct client_entry *client, const struct arguments *arguments,
                        struct error *err)
{
    uint64_t rights = has_flag(arguments, FLAG_ALLOW) ? arguments->number[FLAG_ALLOW] : RIGHT_SIGN;
    if (client->rights != rights)
        return FAIL(err, ERROR_CONFLICT, "it has --allow %s",
                    (client->rights & RIGHT_DECRYPT) == 0 ? "sign"
                    : (client->rights & RIGHT_SIGN) == 0  ? "decrypt"
                                                          : "sign,decrypt");
    if (client->rate == arguments->number[FLAG_RATE])
        return true;
    return client->rate == 0 ? FAIL(err, ERROR_CONFLICT, "it has no --rate")
                             : FAIL(err, ERROR_CONFLICT, "it has --rate %" PRIu32, client->rate);
}

/* A grant that failed may have left a second client with this name, so the file's pin decides. */
static const struct client_entry *client_of_file(const struct cluster *cluster,
                                                 const struct arguments *arguments,
                                                 const struct survey_item *key, const char *name,
                                                 struct error *err)
{
    const char *path = arguments->value[FLAG_OUT];
    const struct survey_item *item = NULL;
    struct key_file file = {0};
    if (!ensure_finds_file(arguments, path)) {
        error_set(err, ERROR_FILE, "%s is missing", path);
    } else if (key_file_load(path, &file, err)) {
        size_t at = 0;
        do
            item = survey_next_client(&cluster->survey, &key->subject, name, &at);
        while (item != NULL && !id_equal(&item->client.pin, &file.credentials.identity.pin));
        if (item == NULL)
            error_set(err, ERROR_CONFLICT, "%s is not its key file", path);
    }
    key_file_free(&file);
    return item != NULL ? &item->client : NULL;
}

bool ensure_client(const struct cluster *cluster, const struct arguments *arguments,
                   const struct survey_item *key, const char *name, struct error *err)
{
    const struct client_entry *client = client_of_file(cluster, arguments, key, name, err);
    if (client != NULL && check_terms(client, arguments, err))
        return true;
    error_prefix(err, "client %s of key %s is not as asked", name, key->key.name);
    error_append(err,
                 "; to replace it, run 'hermes-dealer revoke %s --client %s' and then "
                 "'hermes-dealer grant'",
                 key->key.name, name);
    return false;
}

bool ensure_is_grant_proposed(const struct cluster *cluster, const struct arguments *arguments,
                              const struct survey_item *key)
{
    const char *path = arguments->value[FLAG_OUT];
    struct client_entry client;
    struct key_file file = {0};
    struct error ignored;
    bool same = ensure_proposed_client(cluster, arguments, &client) &&
                id_equal(&client.key_id, &key->subject) &&
                strcmp(client.name, arguments->value[FLAG_CLIENT]) == 0 &&
                check_terms(&client, arguments, &ignored) && ensure_finds_file(arguments, path) &&
                key_file_load(path, &file, &ignored) &&
                id_equal(&file.credentials.identity.pin, &client.pin);
    key_file_free(&file);
    return same;
}

bool ensure_key(const struct cluster *cluster, const struct arguments *arguments,
                const struct survey_item *key, struct error *err)
{
    const char *name = key->key.name;
    struct key_health health = cluster_key_health(cluster, key);
    if (!change_check_owner(cluster, &key->key, err))
        return false;
    if (key->key.threshold != arguments->number[FLAG_THRESHOLD])
        return FAIL(err, ERROR_CONFLICT,
                    "key %s exists with threshold %u; ask for that, or change it with %s", name,
                    key->key.threshold, DEAL_COMMAND(&key->key));
    if (health.current == NULL || health.deal_unfinished)
        return FAIL(err, ERROR_CONFLICT,
                    "key %s exists, but the nodes lack its shares; see 'hermes-dealer status'",
                    name);
    if (survey_next_client(&cluster->survey, &key->subject, name, &(size_t){0}) == NULL)
        return FAIL(err, ERROR_CONFLICT,
                    "key %s exists, but has no client %s; write its key file with 'hermes-dealer "
                    "grant %s --client %s'",
                    name, name, name, name);
    if (!ensure_client(cluster, arguments, key, name, err))
        return false;
    result_key(name, health.current, cluster_roster(cluster), health.holders);
    result_unchanged("key %s exists, and %s is its key file", name, arguments->value[FLAG_OUT]);
    return true;
}

bool ensure_is_dealt(const struct cluster *cluster, const struct survey_item *key,
                     unsigned threshold)
{
    struct key_health health = cluster_key_health(cluster, key);
    return key->key.threshold == threshold && health.current != NULL && health.confirmed &&
           health.current->key_generation == key->key.generation && health.signing_spare >= 0 &&
           set_within(cluster_roster(cluster)->nodes, health.expected) &&
           set_within(cluster_up(cluster), health.holders);
}

/* Not by its bytes: each rebuild of an RSA key finds the primes in a random order. */
bool ensure_private_key(const struct arguments *arguments, const char *path,
                        const struct key_entry *key)
{
    struct error ignored;
    EVP_PKEY *found =
        ensure_finds_file(arguments, path) ? import_key(path, "pass:", &ignored) : NULL;
    bool same = found != NULL && deal_key_matches(found, key);
    EVP_PKEY_free(found);
    return same;
}

/* Every grant and every key has reached a majority, and an issuer is shown only its own. */
bool ensure_can_tell(const struct cluster *cluster, const struct arguments *arguments,
                     const char *key_name, struct error *err)
{
    const struct policy_issuer *issuer = cluster_issuer(cluster);
    if (issuer != NULL && key_name != NULL &&
        strncmp(key_name, issuer->prefix, strlen(issuer->prefix)) != 0)
        return FAIL(err, ERROR_DENIED, "key %s does not belong to issuer %s; ask the admins",
                    key_name, issuer->name);
    return cluster_require(cluster, cluster_up(cluster), change_majority(cluster, arguments),
                           "ruling out a key or client that the other nodes know", err);
}
