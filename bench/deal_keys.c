/*
 * Deals one private key under many names, in one session and with no trial signatures. With --out,
 * each gets a client whose key file goes in that directory. NAME+N gives it N more, with no files.
 */
#include "crypto/context.h"
#include "crypto/random.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/deal.h"
#include "dealer/cluster/lookup.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/import/import.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool enrol(struct cluster *cluster, const struct record *record, struct arguments arguments,
                  struct error *err)
{
    char path[PATH_MAX];
    struct key_file file = {0};
    (void)snprintf(path, sizeof(path), "%s/%s.key", arguments.value[FLAG_OUT], record->key.name);
    arguments.value[FLAG_OUT] = path;
    struct entry *client =
        client_enrol(&file, cluster, record->fields.key_entry, record->key.name, &arguments, err);
    bool ok = client != NULL &&
              change_store(cluster, client, change_majority(cluster, &arguments), err) &&
              output_publish(err);
    free(client);
    key_file_free(&file);
    return ok;
}

static bool add_client(struct cluster *cluster, const struct key_entry *key, uint64_t number,
                       struct error *err)
{
    struct client_entry client = {
        .generation = change_generation(cluster, NULL), .key_id = key->id, .rights = RIGHT_SIGN};
    (void)snprintf(client.name, sizeof(client.name), "host%u", (unsigned)number);
    if (!random_bytes(&client.pin, sizeof(client.pin)))
        return FAIL_RANDOM(err);
    struct entry *entry = change_sign_client(cluster, &client, &key->owner, err);
    bool ok = entry != NULL && change_store(cluster, entry, cluster_majority(cluster), err);
    free(entry);
    return ok;
}

static bool deal_one(struct cluster *cluster, const EVP_PKEY *secret, const char *name,
                     uint64_t more_clients, const struct arguments *arguments, struct error *err)
{
    struct deal deal = {0};
    survey_free(&cluster->survey);
    lookup_forget(cluster);
    cluster->focus = (struct focus){.keys = &name, .key_count = 1};
    bool ok = name_check(name, "key", err) &&
              deal_prepare(&deal, cluster, secret, name,
                           (unsigned)arguments->number[FLAG_THRESHOLD], NULL, err) &&
              deal_deliver(&deal, cluster, err) &&
              (!has_flag(arguments, FLAG_OUT) || enrol(cluster, deal.record, *arguments, err));
    for (uint64_t i = 0; ok && i < more_clients; i++)
        ok = add_client(cluster, &deal.record->key, i, err);
    cluster->focus = (struct focus){0};
    deal_free(&deal);
    return ok;
}

static bool deal_each(struct cluster *cluster, const EVP_PKEY *secret,
                      const struct arguments *arguments, struct error *err)
{
    bool ok = true;
    for (size_t i = 1; ok && i < arguments->operand_count; i++) {
        char name[NAME_SIZE + 1];
        uint64_t more = 0;
        const char *operand = arguments->operands[i];
        size_t len = strcspn(operand, "+");
        (void)snprintf(name, sizeof(name), "%.*s", (int)len, operand);
        ok = (operand[len] == '\0' ||
              number_parse(operand + len + 1, "N", 0, CLUSTER_CLIENTS_MAX, &more, err)) &&
             deal_one(cluster, secret, name, more, arguments, err);
    }
    return ok;
}

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    return (arguments->operand_count > 0 && has_flag(arguments, FLAG_IDENTITY) &&
            has_flag(arguments, FLAG_THRESHOLD)) ||
           FAIL(err, ERROR_ARGUMENT,
                "usage: --identity FILE --threshold K [--out DIR] KEYFILE NEW_NAME[+N]...");
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct cluster cluster = {0};
    struct error err;
    bool ok = arguments_parse(&arguments, argc, argv, &err) && check_usage(&arguments, &err) &&
              crypto_init(&err) && cluster_load(&cluster, &arguments, NEEDS_ADMIN, &err);
    EVP_PKEY *secret = ok ? import_key(arguments.operands[0], NULL, &err) : NULL;
    cluster.focus = (struct focus){.keys = (const char *[]){"any"}, .key_count = 1};
    ok = secret != NULL && change_begin(&cluster, &arguments, &err) &&
         deal_each(&cluster, secret, &arguments, &err);
    if (!ok)
        (void)fprintf(stderr, "deal-keys: %s\n", err.text);
    EVP_PKEY_free(secret);
    cluster_free(&cluster);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
