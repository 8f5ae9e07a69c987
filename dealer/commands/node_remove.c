#include "dealer/changes/roster_edit.h"
#include "dealer/commands/commands.h"

#include <stdio.h>

static bool drop(struct roster_edit *edit, const char *name, struct error *err)
{
    unsigned index = roster_edit_find(edit, name, err);
    if (index == 0)
        return false;
    edit->after.nodes &= ~node_bit(index);
    return set_size(edit->after.nodes) >= 2 ||
           FAIL(err, ERROR_CONFLICT, "a cluster needs at least 2 nodes; add another one first");
}

int command_node_remove(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    if (!name_check(name, "node", err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments};
    bool ok =
        roster_edit_begin(&edit, err) && drop(&edit, name, err) && roster_edit_commit(&edit, err);
    if (ok) {
        printf("Removed node %s. The other nodes reshare without it by themselves.\n"
               "It does not erase its shares, so stop it and wipe it.\n",
               name);
        roster_edit_print_advice(&edit);
    }
    roster_edit_free(&edit);
    return exit_status(ok);
}
