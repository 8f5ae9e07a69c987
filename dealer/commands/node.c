/* `node add`, `node replace`, `node remove` and `node move`. */
#include "config/typed_address.h"
#include "dealer/changes/roster_edit.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/ensure/proposals.h"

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
    if (!typed_address_parse(text + len + 1, ADDRESS_TO_DIAL, &address, err))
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

/* Whether the roster has the node with this pin, and at its address if it names one. */
static bool lists(const struct roster *roster, const struct roster_node *node, const struct id *pin)
{
    const struct roster_node *listed = &roster->node[roster_find_name(roster, node->name)];
    return roster_find_name(roster, node->name) != 0 && id_equal(&listed->pin, pin) &&
           (node->address[0] == '\0' || strcmp(listed->address, node->address) == 0);
}

static void keep_enrolment(const struct roster_node *node, const struct credentials *file,
                           const char *out)
{
    result_unchanged("node %s is at %s, and %s is its file", node->name, node->address, out);
    if (roster_find_pin(&file->roster, &file->identity.pin) == 0)
        output_note("warning: %s was written before the approval, so no node starts with it; run "
                    "'hermes-dealer update --in-place %s'",
                    out, out);
}

/*
 * For --ensure. If --out is the file of the node as asked, says so and fills in its address.
 * `unread` is set if that file does not load.
 */
static bool is_enrolled(const struct roster_edit *edit, struct roster_node *node,
                        struct error *unread)
{
    const char *out = edit->arguments->value[FLAG_OUT];
    struct credentials file = {0};
    struct roster proposed;
    const struct roster *found = NULL;
    if (ensure_role_file(edit->arguments, out, ROLE_NODE, &edit->cluster.credentials.chain.cluster,
                         &file, unread)) {
        if (lists(&edit->after, node, &file.identity.pin))
            found = &edit->after;
        else if (roster_edit_is_proposed(edit, &proposed) &&
                 lists(&proposed, node, &file.identity.pin))
            found = &proposed;
    }
    if (found != NULL)
        *node = found->node[roster_find_name(found, node->name)];
    if (found == &proposed)
        ensure_keep_proposal(edit->arguments);
    else if (found != NULL)
        keep_enrolment(node, &file, out);
    credentials_free(&file);
    return found != NULL;
}

static int end_enrolment(struct roster_edit *edit, const struct roster_node *node, bool ok)
{
    result_text("node", node->name);
    result_text("address", node->address);
    result_text("file", edit->arguments->value[FLAG_OUT]);
    return roster_edit_end(edit, ok);
}

static bool fail_as_taken(const struct roster_edit *edit, const struct roster_node *node,
                          struct error *err)
{
    const char *address = edit->after.node[roster_find_name(&edit->after, node->name)].address;
    error_set(err, ERROR_CONFLICT, "there is already a node named %s", node->name);
    if (!has_flag(edit->arguments, FLAG_ENSURE))
        error_append(err, "; choose another name, or use 'hermes-dealer node replace'");
    else if (strcmp(address, node->address) != 0)
        error_append(err, ", but at %s; change that with 'hermes-dealer node move'", address);
    else
        error_append(err,
                     ", but %s is not its file; put that back, or use 'hermes-dealer node replace'",
                     edit->arguments->value[FLAG_OUT]);
    return false;
}

static bool add(struct roster_edit *edit, const struct roster_node *node, struct error *err)
{
    struct roster *roster = &edit->after;
    unsigned index = set_next(~roster->nodes, 0);
    if (roster_find_name(roster, node->name) != 0)
        return fail_as_taken(edit, node, err);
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
    struct error ignored;
    bool ok = roster_edit_begin(&edit, err) &&
              (is_enrolled(&edit, &node, &ignored) ||
               (add(&edit, &node, err) && roster_edit_commit(&edit, err)));
    if (edit.is_stored)
        printf("Added node %s. Move %s to %s and start hermes-auxd with it.\n"
               "It then gets its shares from the other nodes.\n",
               node.name, arguments->value[FLAG_OUT], node.address);
    return end_enrolment(&edit, &node, ok);
}

/* A file that is not here may be on its host, so --ensure must not retire the node for that. */
static bool check_replaceable(const struct roster_edit *edit, const struct roster_node *node,
                              const struct error *unread, struct error *err)
{
    const struct roster_node *listed =
        &edit->after.node[roster_find_name(&edit->after, node->name)];
    if (!has_flag(edit->arguments, FLAG_ENSURE) || unread->code != ERROR_FILE ||
        !lists(&edit->after, node, &listed->pin))
        return true;
    return FAIL(err, ERROR_CONFLICT,
                "node %s is at %s, and %s; put it back, or leave out --ensure to replace the node",
                node->name, listed->address, unread->text);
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
    struct error unread = {0};
    bool ok = roster_edit_begin(&edit, err) &&
              (is_enrolled(&edit, &node, &unread) ||
               (check_replaceable(&edit, &node, &unread, err) && replace(&edit, &node, err) &&
                roster_edit_commit(&edit, err)));
    if (edit.is_stored)
        printf("Replaced node %s. Move %s to %s and start hermes-auxd with it.\n"
               "It then gets its shares from the other nodes, and they reshare by themselves.\n"
               "Stop the old node, and wipe it once 'hermes-dealer status' is healthy.\n"
               "Its disk holds shares, which no reshare erases.\n",
               node.name, arguments->value[FLAG_OUT], node.address);
    return end_enrolment(&edit, &node, ok);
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

static bool is_removed(const struct roster_edit *edit, const char *name)
{
    struct roster proposed;
    if (!has_flag(edit->arguments, FLAG_ENSURE))
        return false;
    if (roster_find_name(&edit->after, name) == 0)
        result_unchanged("there is no node named %s", name);
    else if (roster_edit_is_proposed(edit, &proposed) && roster_find_name(&proposed, name) == 0)
        ensure_keep_proposal(edit->arguments);
    else
        return false;
    return true;
}

int command_node_remove(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    if (!name_check(name, "node", err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments};
    bool ok =
        roster_edit_begin(&edit, err) &&
        (is_removed(&edit, name) || (drop(&edit, name, err) && roster_edit_commit(&edit, err)));
    result_text("node", name);
    if (edit.is_stored)
        printf("Removed node %s. The other nodes reshare without it by themselves.\n"
               "It does not erase its shares, so stop it and wipe it.\n",
               name);
    return roster_edit_end(&edit, ok);
}

/* The operands, as nodes without pins. */
static bool parse_moves(const struct arguments *arguments, struct roster *moves, struct error *err)
{
    if (arguments->operand_count > MAX_NODES)
        return FAIL(err, ERROR_ARGUMENT, "a cluster has at most %u nodes", MAX_NODES);
    for (unsigned i = 1; i <= arguments->operand_count; i++) {
        if (!node_spec_parse(arguments->operands[i - 1], false, &moves->node[i], err))
            return false;
        if (roster_find_name(moves, moves->node[i].name) != 0)
            return FAIL(err, ERROR_ARGUMENT, "node %s is named twice", moves->node[i].name);
        moves->nodes |= node_bit(i);
    }
    return true;
}

static bool move(struct roster_edit *edit, const struct roster *moves, struct error *err)
{
    FOR_EACH_NODE (i, moves->nodes) {
        unsigned index = find_node(edit, moves->node[i].name, err);
        if (index == 0)
            return false;
        memcpy(edit->after.node[index].address, moves->node[i].address, ADDRESS_SIZE);
    }
    return true;
}

static bool is_moved(const struct roster_edit *edit)
{
    struct roster proposed;
    if (roster_difference(cluster_roster(&edit->cluster), &edit->after) == 0)
        result_unchanged("the roster has these addresses");
    else if (roster_edit_is_proposed(edit, &proposed) &&
             roster_difference(&proposed, &edit->after) == 0)
        ensure_keep_proposal(edit->arguments);
    else
        return false;
    return true;
}

static void print_moves(const struct roster_edit *edit, node_set moved)
{
    const struct roster *after = &edit->after;
    node_set absent = moved & ~edit->cluster.at_new_address;
    FOR_EACH_NODE (i, moved)
        printf("Moved node %s to %s.\n", after->node[i].name, after->node[i].address);
    if ((absent & edit->cluster.stored) != 0)
        printf("Restart %s there now, with the same role file and state directory: nobody dials "
               "the old address any more.\n",
               NAMES_IN(after, absent & edit->cluster.stored));
    FOR_EACH_NODE (i, absent & ~edit->cluster.stored)
        printf("Node %s has not heard of it, so start it with --listen %s.\n", after->node[i].name,
               after->node[i].address);
    puts("Then run 'hermes-dealer update --in-place' on the key files and role files.");
}

int command_node_move(const struct arguments *arguments, struct error *err)
{
    struct roster moves = {0};
    if (!parse_moves(arguments, &moves, err))
        return EX_USAGE;
    struct roster_edit edit = {.arguments = arguments, .cluster.moves = &moves};
    bool ok = roster_edit_begin(&edit, err) && move(&edit, &moves, err) &&
              (is_moved(&edit) || roster_edit_commit(&edit, err));
    node_set moved = ok ? roster_difference(cluster_roster(&edit.cluster), &edit.after) : 0;
    if (edit.is_stored)
        print_moves(&edit, moved);
    result_set("nodes", json_of_nodes(&edit.after, moved));
    result_set("to_restart", json_of_nodes(&edit.after, moved & ~edit.cluster.at_new_address));
    return roster_edit_end(&edit, ok);
}
