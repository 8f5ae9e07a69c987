#include "dealer/changes/new_key.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/import/import.h"

#include <openssl/evp.h>
#include <stdio.h>

static bool prepare(struct new_key *new_key, struct error *err)
{
    const struct arguments *arguments = new_key->arguments;
    const char *source = arguments->operands[0];
    if (!cluster_load(&new_key->cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) ||
        !ensure_output_check(arguments, source, err))
        return false;
    EVP_PKEY *secret = import_key(source, new_key->cluster.key_passin, err);
    bool ok = secret != NULL && new_key_begin(new_key, err);
    if (ok && new_key->existing != NULL)
        ok = new_key_keep(new_key, deal_key_matches(secret, &new_key->existing->key),
                          "another key than this one", err);
    else if (ok)
        ok = deal_prepare(&new_key->deal, &new_key->cluster, secret, arguments->value[FLAG_NAME],
                          (unsigned)arguments->number[FLAG_THRESHOLD], NULL, err);
    EVP_PKEY_free(secret);
    return ok;
}

int command_split(const struct arguments *arguments, struct error *err)
{
    struct new_key new_key = {.arguments = arguments};
    bool ok = prepare(&new_key, err) &&
              (new_key.existing != NULL || new_key_finish(&new_key, "Split", err));
    if (ok && new_key.existing == NULL)
        printf("Wrote %s: use it in place of the original, which was not changed. Keep that "
               "offline.\n",
               arguments->value[FLAG_OUT]);
    new_key_free(&new_key);
    return exit_status(ok);
}
