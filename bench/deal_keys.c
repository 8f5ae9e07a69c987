/*
 * Deals one private key under many names. With --out, each gets a client whose key file goes in
 * that directory. `hermes-dealer split` reads the whole config every time, so filling a cluster
 * with it takes quadratic time; this keeps one session.
 */
#include "crypto/context.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/deal.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/import/import.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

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

static bool deal_each(struct cluster *cluster, const EVP_PKEY *secret,
                      const struct arguments *arguments, struct error *err)
{
    bool ok = true;
    for (size_t i = 1; ok && i < arguments->operand_count; i++) {
        struct deal deal = {0};
        ok = name_check(arguments->operands[i], "key", err) &&
             deal_prepare(&deal, cluster, secret, arguments->operands[i],
                          (unsigned)arguments->number[FLAG_THRESHOLD], NULL, err) &&
             deal_deliver(&deal, cluster, err) &&
             (!has_flag(arguments, FLAG_OUT) || enrol(cluster, deal.record, *arguments, err));
        deal_free(&deal);
    }
    return ok;
}

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    return (arguments->operand_count > 0 && has_flag(arguments, FLAG_IDENTITY) &&
            has_flag(arguments, FLAG_THRESHOLD)) ||
           FAIL(err, ERROR_ARGUMENT,
                "usage: --identity FILE --threshold K [--out DIR] KEYFILE NEW_NAME...");
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct cluster cluster = {0};
    struct error err;
    bool ok = arguments_parse(&arguments, argc, argv, &err) && check_usage(&arguments, &err) &&
              crypto_init(&err) && cluster_load(&cluster, &arguments, NEEDS_ADMIN, &err);
    EVP_PKEY *secret = ok ? import_key(arguments.operands[0], NULL, &err) : NULL;
    ok = secret != NULL && change_begin(&cluster, &arguments, &err) &&
         deal_each(&cluster, secret, &arguments, &err);
    if (!ok)
        (void)fprintf(stderr, "deal-keys: %s\n", err.text);
    EVP_PKEY_free(secret);
    cluster_free(&cluster);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
