#include "hermes/dealer/change.h"
#include "hermes/dealer/commands.h"

#include <stdio.h>

static bool erase(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    const struct survey_item *key = cluster_find_key(cluster, arguments->operands[0], err);
    if (key == NULL)
        return false;
    if (change_bury(cluster, &key->subject, change_majority(cluster, arguments), err))
        return true;
    error_append(err, "; the deletion may spread all the same, so see 'hermes-dealer status'");
    return false;
}

int command_delete(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    if (!name_check(name, "key", err))
        return EX_USAGE;
    struct cluster cluster = {0};
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN, err) &&
              change_begin(&cluster, arguments, err) && erase(&cluster, arguments, err);
    if (ok) {
        char names[NAME_LIST_SIZE];
        printf("Deleted key %s, and erased its shares on %s.\n", name,
               roster_names(cluster_roster(&cluster), cluster.stored, names));
        change_print_absent(&cluster, ALL_NODES);
    }
    cluster_free(&cluster);
    return exit_status(ok);
}
