#include "dealer/changes/roster_edit.h"
#include "dealer/commands/commands.h"
#include "dealer/commands/node_spec.h"

#include <stdio.h>

static bool add(struct roster_edit *edit, const struct roster_node *node, struct error *err)
{
    struct roster *roster = &edit->after;
    unsigned index = set_next(~roster->nodes, 0);
    if (roster_find_name(roster, node->name) != 0)
        return FAIL(err, ERROR_CONFLICT,
                    "there is already a node named %s; choose another name, or use "
                    "'hermes-dealer node replace'",
                    node->name);
    if (index == 0)
        return FAIL(err, ERROR_CONFLICT, "a cluster has at most %u nodes; remove one first",
                    MAX_NODES);
    roster->nodes |= node_bit(index);
    roster->node[index] = *node;
    return roster_edit_enrol(edit, ROLE_NODE, &roster->node[index].pin, err);
}

int command_node_add(const struct arguments *arguments, struct error *err)
{
    struct roster_node node = {0};
    if (!node_spec_parse(arguments->operands[0], false, &node, err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments};
    bool ok =
        roster_edit_begin(&edit, err) && add(&edit, &node, err) && roster_edit_commit(&edit, err);
    if (ok) {
        printf("Added node %s. Move %s to %s and start hermes-auxd with it.\n"
               "It then gets its shares from the other nodes.\n",
               node.name, arguments->value[FLAG_OUT], node.address);
        roster_edit_print_advice(&edit);
    }
    roster_edit_free(&edit);
    return exit_status(ok);
}
