#include "dealer/changes/roster_edit.h"
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/ensure/proposals.h"

#include <stdio.h>

static bool replace(struct roster_edit *edit, struct error *err)
{
    return roster_edit_new_identity(edit, ROLE_CRON, &edit->after.cron, err) &&
           roster_edit_commit(edit, err);
}

static bool is_needless(const struct roster_edit *edit, const struct id *pin)
{
    struct roster proposed;
    if (id_equal(pin, &edit->after.cron))
        result_unchanged("%s is the cron identity", edit->arguments->value[FLAG_OUT]);
    else if (roster_edit_is_proposed(edit, &proposed) && id_equal(pin, &proposed.cron))
        ensure_keep_proposal(edit->arguments);
    else
        return false;
    return true;
}

/* A file that is missing, unreadable or locked may be the working one, which must stay so. */
static bool ensure(struct roster_edit *edit, struct error *err)
{
    const struct arguments opening = {.value[FLAG_PASSIN] = edit->cluster.key_passin};
    struct credentials found = {0};
    struct error why;
    bool is_read = ensure_role_file_with(edit->arguments, edit->arguments->value[FLAG_OUT],
                                         &(struct passins){.arguments = &opening}, ROLE_CRON,
                                         &edit->cluster.credentials.chain.cluster, &found, &why);
    bool is_kept = is_read && is_needless(edit, &found.identity.pin);
    credentials_free(&found);
    if (is_read || why.code == ERROR_CONFLICT || why.code == ERROR_MALFORMED)
        return is_kept || replace(edit, err);
    return FAIL(err, ERROR_CONFLICT,
                "the cluster has a cron identity, and %s; %sor leave out --ensure to replace it",
                why.text, why.code == ERROR_FILE ? "put the file back, " : "");
}

int command_cron_replace(const struct arguments *arguments, struct error *err)
{
    struct roster_edit edit = {.arguments = arguments};
    bool ok = roster_edit_begin(&edit, err) &&
              (has_flag(arguments, FLAG_ENSURE) ? ensure(&edit, err) : replace(&edit, err));
    if (edit.is_stored)
        printf("Replaced the cron identity. Move %s to the cron host: the old file no longer "
               "works on %s.\n",
               arguments->value[FLAG_OUT], NAMES_IN(&edit.after, edit.cluster.stored));
    if (ok)
        result_text("file", arguments->value[FLAG_OUT]);
    return roster_edit_end(&edit, ok);
}
