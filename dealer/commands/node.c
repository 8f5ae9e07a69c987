/* `node add`, `node replace` and `node remove`. */
#include "dealer/changes/roster_edit.h"
#include "dealer/commands/commands.h"

#include <stdio.h>
#include <string.h>

bool node_spec_parse(const char *text, bool address_optional, struct roster_node *node,
                     struct error *err)
{
    char name[2 * NAME_SIZE];
    size_t len = strcspn(text, "=");
    if (text[len] != '=' && !address_optional)
        return FAIL(err, ERROR_ARGUMENT, "'%.80s' is not a node; write NAME=HOST:PORT", text);
    (void)snprintf(name, sizeof(name), "%.*s", (int)len, text);
    if (!name_check(name, "node", err))
        return false;
    memcpy(node->name, name, len + 1);
    if (text[len] != '=')
        return true;
    struct host_port address;
    if (!address_parse(text + len + 1, &address, err))
        return false;
    address_format(&address, node->address);
    return true;
}

/* The node's index, or 0 with an error. */
static unsigned find_node(const struct roster_edit *edit, const char *name, struct error *err)
{
    unsigned index = roster_find_name(&edit->after, name);
    if (index == 0)
        error_set(err, ERROR_ARGUMENT, "there is no node named %s; choose one of %s", name,
                  NAMES_IN(&edit->after, edit->after.nodes));
    return index;
}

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
    return roster_edit_new_identity(edit, ROLE_NODE, &roster->node[index].pin, err);
}

int command_node_add(const struct arguments *arguments, struct error *err)
{
    struct roster_node node = {0};
    if (!node_spec_parse(arguments->operands[0], false, &node, err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments};
    bool ok =
        roster_edit_begin(&edit, err) && add(&edit, &node, err) && roster_edit_commit(&edit, err);
    if (edit.is_stored)
        printf("Added node %s. Move %s to %s and start hermes-auxd with it.\n"
               "It then gets its shares from the other nodes.\n",
               node.name, arguments->value[FLAG_OUT], node.address);
    return roster_edit_end(&edit, ok);
}

/* Fills in the node's address if the command line gave none. */
static bool replace(struct roster_edit *edit, struct roster_node *node, struct error *err)
{
    unsigned index = find_node(edit, node->name, err);
    if (index == 0)
        return false;
    struct roster_node *listed = &edit->after.node[index];
    if (node->address[0] == '\0')
        memcpy(node->address, listed->address, sizeof(node->address));
    *listed = *node;
    return roster_edit_new_identity(edit, ROLE_NODE, &listed->pin, err);
}

int command_node_replace(const struct arguments *arguments, struct error *err)
{
    struct roster_node node = {0};
    if (!node_spec_parse(arguments->operands[0], true, &node, err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments, .is_replacement = true};
    bool ok = roster_edit_begin(&edit, err) && replace(&edit, &node, err) &&
              roster_edit_commit(&edit, err);
    if (edit.is_stored)
        printf("Replaced node %s. Move %s to %s and start hermes-auxd with it.\n"
               "It then gets its shares from the other nodes, and they reshare by themselves.\n"
               "Stop the old node, and wipe it once 'hermes-dealer status' is healthy.\n"
               "Its disk holds shares, which no reshare erases.\n",
               node.name, arguments->value[FLAG_OUT], node.address);
    return roster_edit_end(&edit, ok);
}

static bool drop(struct roster_edit *edit, const char *name, struct error *err)
{
    unsigned index = find_node(edit, name, err);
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
    if (edit.is_stored)
        printf("Removed node %s. The other nodes reshare without it by themselves.\n"
               "It does not erase its shares, so stop it and wipe it.\n",
               name);
    return roster_edit_end(&edit, ok);
}
