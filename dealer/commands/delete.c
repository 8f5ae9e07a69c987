#include "dealer/changes/removal.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/keys.h"
#include "dealer/ensure/proposals.h"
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
        if (ensure_proposed_deletion(cluster, arguments, key)) {
            ensure_keep_proposal(arguments);
            return true;
        }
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

static bool is_gone(const struct cluster *cluster, const char *name)
{
    struct removal unfinished;
    return survey_key_by_name(&cluster->survey, name) == NULL &&
           !removal_next_unfinished(cluster, NULL, name, &(size_t){0}, &unfinished);
}

static bool delete_key(struct cluster *cluster, const struct arguments *arguments,
                       struct error *err)
{
    const char *name = arguments->operands[0];
    struct removal removal;
    if (has_flag(arguments, FLAG_ENSURE) && is_gone(cluster, name)) {
        if (!ensure_can_tell(cluster, arguments, name, err))
            return false;
        result_unchanged("there is no key %s", name);
        return true;
    }
    if (cluster->is_proposing)
        return propose_deletion(cluster, arguments, err);
    if (!erase(cluster, arguments, &removal, err))
        return false;
    removal_print_deleted(cluster, &removal);
    return true;
}

int command_delete(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    if (!name_check(name, "key", err))
        return EX_USAGE;
    struct cluster cluster = {.focus = focus_of(arguments)};
    result_text("key", name);
    bool ok = cluster_load(&cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              change_begin(&cluster, arguments, err) && delete_key(&cluster, arguments, err);
    cluster_free(&cluster);
    return exit_status(ok);
}
