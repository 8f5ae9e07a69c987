#include "dealer/changes/roster_edit.h"
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/ensure/proposals.h"

#include <stdio.h>

static bool is_needless(const struct roster_edit *edit)
{
    const struct arguments *arguments = edit->arguments;
    const struct id *cluster = &edit->cluster.credentials.chain.cluster;
    struct roster proposed;
    struct error ignored;
    if (!has_flag(arguments, FLAG_ENSURE))
        return false;
    if (ensure_identity(arguments, ROLE_CRON, cluster, &edit->after.cron, &ignored))
        result_unchanged("%s is the cron identity", arguments->value[FLAG_OUT]);
    else if (roster_edit_is_proposed(edit, &proposed) &&
             ensure_identity(arguments, ROLE_CRON, cluster, &proposed.cron, &ignored))
        ensure_keep_proposal(arguments);
    else
        return false;
    return true;
}

int command_cron_replace(const struct arguments *arguments, struct error *err)
{
    struct roster_edit edit = {.arguments = arguments};
    bool ok =
        roster_edit_begin(&edit, err) &&
        (is_needless(&edit) || (roster_edit_new_identity(&edit, ROLE_CRON, &edit.after.cron, err) &&
                                roster_edit_commit(&edit, err)));
    if (edit.is_stored)
        printf("Replaced the cron identity. Move %s to the cron host: the old file no longer "
               "works on %s.\n",
               arguments->value[FLAG_OUT], NAMES_IN(&edit.after, edit.cluster.stored));
    if (ok)
        result_text("file", arguments->value[FLAG_OUT]);
    return roster_edit_end(&edit, ok);
}
