#include "dealer/changes/roster_edit.h"
#include "dealer/commands/commands.h"

#include <stdio.h>

int command_cron_replace(const struct arguments *arguments, struct error *err)
{
    struct roster_edit edit = {.arguments = arguments};
    bool ok = roster_edit_begin(&edit, err) &&
              roster_edit_new_identity(&edit, ROLE_CRON, &edit.after.cron, err) &&
              roster_edit_commit(&edit, err);
    if (edit.is_stored)
        printf("Replaced the cron identity. Move %s to the cron host: the old file no longer "
               "works on %s.\n",
               arguments->value[FLAG_OUT], NAMES_IN(&edit.after, edit.cluster.stored));
    return roster_edit_end(&edit, ok);
}
