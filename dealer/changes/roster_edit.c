#include "dealer/changes/roster_edit.h"

#include "dealer/changes/roster_review.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/config_change.h"
#include "survey/roster_safety.h"

#include <stdio.h>

bool roster_edit_begin(struct roster_edit *edit, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    if (!cluster_load(&edit->cluster, arguments, NEEDS_ADMIN, err) ||
        (has_flag(arguments, FLAG_OUT) && !output_check(arguments, NULL, err)) ||
        !change_begin(&edit->cluster, arguments, err))
        return false;
    edit->after = *cluster_roster(&edit->cluster);
    edit->after.generation = change_generation(&edit->cluster);
    return true;
}

unsigned roster_edit_find(const struct roster_edit *edit, const char *name, struct error *err)
{
    char names[NAME_LIST_SIZE];
    unsigned index = roster_find_name(&edit->after, name);
    if (index == 0)
        error_set(err, ERROR_ARGUMENT, "there is no node named %s; choose one of %s", name,
                  roster_names(&edit->after, edit->after.nodes, names));
    return index;
}

bool roster_edit_enrol(struct roster_edit *edit, enum role role, struct id *pin, struct error *err)
{
    if (!identity_generate(&edit->newcomer.identity, err))
        return false;
    edit->newcomer.role = role;
    *pin = edit->newcomer.identity.pin;
    return true;
}

/* Everything that can fail without the cluster having changed. */
static bool prepare(struct roster_edit *edit, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    struct credentials *newcomer = &edit->newcomer;
    newcomer->admin = edit->cluster.credentials.admin;
    newcomer->roster = edit->after;
    newcomer->roster_entry = roster_sign(&edit->after, &edit->cluster.credentials.identity, err);
    return newcomer->roster_entry != NULL &&
           roster_review(&edit->cluster, &edit->after, has_flag(arguments, FLAG_UNSAFE),
                         &edit->advice, err) &&
           (newcomer->role == ROLE_UNKNOWN ||
            output_prepare_role(arguments->value[FLAG_OUT], newcomer,
                                has_flag(arguments, FLAG_FORCE), err));
}

bool roster_edit_commit(struct roster_edit *edit, struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    if (!prepare(edit, err))
        return false;
    if (change_store(cluster, edit->newcomer.roster_entry,
                     change_majority(cluster, edit->arguments), err) &&
        output_publish(err))
        return true;
    error_append(err, "; the new roster may spread all the same, so see 'hermes-dealer status'%s",
                 edit->newcomer.role == ROLE_NODE
                     ? ", and get a listed node's file from 'hermes-dealer node replace'"
                     : "");
    return false;
}

void roster_edit_print_advice(const struct roster_edit *edit)
{
    const struct roster *before = cluster_roster(&edit->cluster);
    change_print_absent(&edit->cluster, ~roster_difference(before, &edit->after));
    node_set absent =
        before->nodes & ~roster_difference(before, &edit->after) & ~edit->cluster.stored;
    char names[NAME_LIST_SIZE];
    if (absent != 0 &&
        (roster_leavers(before, &edit->after) != 0 || !id_equal(&before->cron, &edit->after.cron)))
        printf("Until then, the old file still works on %s.\n",
               roster_names(before, absent, names));
    if (edit->advice.len > 0)
        (void)fwrite(edit->advice.data, 1, edit->advice.len, stdout);
}

void roster_edit_free(struct roster_edit *edit)
{
    buffer_free(&edit->advice);
    credentials_free(&edit->newcomer);
    cluster_free(&edit->cluster);
}
