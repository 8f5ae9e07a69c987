#include "dealer/changes/roster_edit.h"
#include "dealer/commands/commands.h"
#include "dealer/commands/node_spec.h"

#include <stdio.h>
#include <string.h>

/* Fills in the node's address if the command line gave none. */
static bool replace(struct roster_edit *edit, struct roster_node *node, struct error *err)
{
    unsigned index = roster_edit_find(edit, node->name, err);
    if (index == 0)
        return false;
    struct roster_node *listed = &edit->after.node[index];
    if (node->address[0] == '\0')
        memcpy(node->address, listed->address, sizeof(node->address));
    *listed = *node;
    return roster_edit_enrol(edit, ROLE_NODE, &listed->pin, err);
}

int command_node_replace(const struct arguments *arguments, struct error *err)
{
    struct roster_node node = {0};
    if (!node_spec_parse(arguments->operands[0], true, &node, err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments};
    bool ok = roster_edit_begin(&edit, err) && replace(&edit, &node, err) &&
              roster_edit_commit(&edit, err);
    if (ok) {
        printf("Replaced node %s. Move %s to %s and start hermes-auxd with it.\n"
               "It then gets its shares from the other nodes, and they reshare by themselves.\n"
               "Stop the old node, and wipe it once 'hermes-dealer status' is healthy.\n"
               "Its disk holds shares, which no reshare erases.\n",
               node.name, arguments->value[FLAG_OUT], node.address);
        roster_edit_print_advice(&edit);
    }
    roster_edit_free(&edit);
    return exit_status(ok);
}
