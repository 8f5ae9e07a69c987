#include "dealer/cli/output_files.h"
#include "dealer/cluster/new_key.h"
#include "dealer/commands/commands.h"
#include "dealer/import/import.h"

#include <openssl/evp.h>
#include <stdio.h>

static bool prepare(struct enrolment *enrolment, struct error *err)
{
    const struct arguments *arguments = enrolment->arguments;
    const char *source = arguments->operands[0];
    if (!cluster_load(&enrolment->cluster, arguments, NEEDS_ADMIN, err) ||
        !output_check(arguments, source, err))
        return false;
    EVP_PKEY *secret = import_key(source, arguments->value[FLAG_PASSIN], err);
    bool ok =
        secret != NULL && enrolment_begin(enrolment, err) &&
        deal_prepare(&enrolment->deal, &enrolment->cluster, secret, arguments->value[FLAG_NAME],
                     (unsigned)arguments->number[FLAG_THRESHOLD], NULL, err);
    EVP_PKEY_free(secret);
    return ok;
}

int command_split(const struct arguments *arguments, struct error *err)
{
    struct enrolment enrolment = {.arguments = arguments};
    bool ok = prepare(&enrolment, err) && enrolment_finish(&enrolment, "Split", err);
    if (ok)
        printf("Wrote %s: use it in place of the original, which was not changed. Keep that "
               "offline.\n",
               arguments->value[FLAG_OUT]);
    enrolment_free(&enrolment);
    return exit_status(ok);
}
