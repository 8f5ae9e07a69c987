#include "dealer/changes/removal.h"
#include "dealer/cluster/config_change.h"
#include "dealer/commands/commands.h"
#include "dealer/policy/propose.h"

static bool store(struct cluster *cluster, const struct arguments *arguments,
                  const struct removal *removal, struct error *err)
{
    return removal_store(cluster, removal, change_majority(cluster, arguments),
                         has_flag(arguments, FLAG_UNSAFE), err);
}

/* It proposes what a quorum would do first: finish an earlier deletion, or else begin this one. */
static bool propose_deletion(struct cluster *cluster, const struct arguments *arguments,
                             struct error *err)
{
    const char *name = arguments->operands[0];
    struct removal removal;
    if (!removal_next_unfinished(cluster, NULL, name, &(size_t){0}, &removal)) {
        const struct survey_item *key = removal_find_key(cluster, name, err);
        if (key == NULL)
            return false;
        removal = removal_of_key(cluster, key);
    }
    struct entry *tombstone =
        change_sign_tombstone(cluster, &removal.target, &(struct buffer){0}, err);
    bool ok = tombstone != NULL && propose_entry(cluster, arguments, tombstone, err);
    free(tombstone);
    return ok;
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
    struct cluster cluster = {.focus = focus_of(arguments)};
    struct removal removal;
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              change_begin(&cluster, arguments, err) &&
              (cluster.is_proposing ? propose_deletion(&cluster, arguments, err)
                                    : erase(&cluster, arguments, &removal, err));
    if (ok && !cluster.is_proposing)
        removal_print_deleted(&cluster, &removal);
    cluster_free(&cluster);
    return exit_status(ok);
}
