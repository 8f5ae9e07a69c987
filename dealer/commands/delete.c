#include "dealer/changes/removal.h"
#include "dealer/cluster/config_change.h"
#include "dealer/commands/commands.h"

#include <stdio.h>

static bool store(struct cluster *cluster, const struct arguments *arguments,
                  const struct removal *removal, struct error *err)
{
    return removal_store(cluster, removal, change_majority(cluster, arguments),
                         has_flag(arguments, FLAG_UNSAFE), err);
}

/* Repeating a deletion must not erase a newer key of the same name. */
static bool erase(struct cluster *cluster, const struct arguments *arguments,
                  struct removal *removal, struct error *err)
{
    const char *name = arguments->operands[0];
    bool is_repeated = false;
    for (size_t at = 0; removal_next_unfinished(cluster, NULL, name, &at, removal);) {
        if (!store(cluster, arguments, removal, err))
            return false;
        is_repeated = true;
    }
    if (is_repeated && survey_key_by_name(&cluster->survey, name) == NULL)
        return true;
    if (is_repeated)
        return FAIL(err, ERROR_CONFLICT,
                    "this finished the deletion of an earlier key %s, and left the newer key of "
                    "that name alone; to erase that one too, repeat this command",
                    name);
    const struct survey_item *key = removal_find_key(cluster, name, err);
    if (key == NULL)
        return false;
    *removal = removal_of_key(cluster, key);
    return store(cluster, arguments, removal, err);
}

int command_delete(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    if (!name_check(name, "key", err))
        return EX_USAGE;
    struct cluster cluster = {0};
    struct removal removal;
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN, err) &&
              change_begin(&cluster, arguments, err) && erase(&cluster, arguments, &removal, err);
    if (ok) {
        printf("Deleted key %s, and erased its shares on %s.\n", name,
               NAMES(&cluster, cluster.stored));
        removal_print_absent(&cluster, &removal);
    }
    cluster_free(&cluster);
    return exit_status(ok);
}
