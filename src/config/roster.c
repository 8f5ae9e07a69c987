#include "config/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* "vm" and "VM:7411" are one address. */
static bool same_address(const char *a, const char *b)
{
    struct host_port first;
    struct host_port second;
    struct error ignored;
    return address_parse(a, &first, &ignored) && address_parse(b, &second, &ignored) &&
           first.port == second.port && strcasecmp(first.host, second.host) == 0;
}

static bool check_distinct(const struct roster_node *a, const struct roster_node *b,
                           struct error *err)
{
    if (strcmp(a->name, b->name) == 0)
        return FAIL(err, ERROR_ARGUMENT, "two nodes are named %s; give each its own name", a->name);
    if (same_address(a->address, b->address))
        return FAIL(err, ERROR_ARGUMENT,
                    "nodes %s and %s both have the address %s; give each its own host or port",
                    a->name, b->name, a->address);
    return !id_equal(&a->pin, &b->pin) ||
           FAIL(err, ERROR_ARGUMENT, "nodes %s and %s have one key", a->name, b->name);
}

static bool check_roster(const struct roster *roster, struct error *err)
{
    if (set_size(roster->nodes) < 2)
        return FAIL(err, ERROR_ARGUMENT, "a cluster needs 2 to %u nodes", MAX_NODES);
    FOR_EACH_NODE (i, roster->nodes) {
        struct host_port address;
        if (!name_check(roster->node[i].name, "node", err) ||
            !address_parse(roster->node[i].address, &address, err))
            return false;
        FOR_EACH_NODE (j, roster->nodes & (node_bit(i) - 1)) {
            if (!check_distinct(&roster->node[j], &roster->node[i], err))
                return false;
        }
    }
    return true;
}

bool put_roster_body(struct buffer *body, const struct roster *roster, struct error *err)
{
    if (!check_roster(roster, err))
        return false;
    put_id(body, &roster->cron);
    put_u16(body, roster->nodes);
    FOR_EACH_NODE (i, roster->nodes) {
        put_text(body, roster->node[i].name);
        put_text(body, roster->node[i].address);
        put_id(body, &roster->node[i].pin);
    }
    return true;
}

struct entry *roster_sign(const struct roster *roster, const struct identity *admin,
                          struct error *err)
{
    static const struct id subject;
    struct buffer body = {0};
    return put_roster_body(&body, roster, err)
               ? entry_sign(admin, ENTRY_ROSTER, &subject, roster->generation, &body, err)
               : NULL;
}

bool roster_decode(struct roster *roster, const struct entry *entry, struct error *err)
{
    struct reader in = reader_of(entry->body);
    *roster = (struct roster){.generation = entry->generation};
    roster->cron = get_id(&in);
    roster->nodes = get_u16(&in);
    FOR_EACH_NODE (i, roster->nodes) {
        get_name(&in, roster->node[i].name);
        get_text(&in, roster->node[i].address, ADDRESS_SIZE);
        roster->node[i].pin = get_id(&in);
    }
    if (entry->kind != ENTRY_ROSTER || !reader_done(&in) || !check_roster(roster, err))
        return FAIL(err, ERROR_MALFORMED, "the roster is malformed");
    return true;
}

unsigned roster_find_pin(const struct roster *roster, const struct id *pin)
{
    FOR_EACH_NODE (i, roster->nodes) {
        if (id_compare_var(&roster->node[i].pin, pin) == 0)
            return i;
    }
    return 0;
}

unsigned roster_find_name(const struct roster *roster, const char *name)
{
    FOR_EACH_NODE (i, roster->nodes) {
        if (strcmp(roster->node[i].name, name) == 0)
            return i;
    }
    return 0;
}

node_set roster_difference(const struct roster *a, const struct roster *b)
{
    node_set different = a->nodes ^ b->nodes;
    FOR_EACH_NODE (i, a->nodes & b->nodes) {
        if (!id_equal(&a->node[i].pin, &b->node[i].pin) ||
            strcmp(a->node[i].address, b->node[i].address) != 0)
            different |= node_bit(i);
    }
    return different;
}

node_set roster_leavers(const struct roster *before, const struct roster *after)
{
    node_set leavers = before->nodes & ~after->nodes;
    FOR_EACH_NODE (i, before->nodes & after->nodes) {
        if (!id_equal(&before->node[i].pin, &after->node[i].pin))
            leavers |= node_bit(i);
    }
    return leavers;
}

const char *roster_names(const struct roster *roster, node_set set,
                         char text[static NAME_LIST_SIZE])
{
    size_t used = 0;
    (void)snprintf(text, NAME_LIST_SIZE, "none");
    FOR_EACH_NODE (i, set) {
        const char *comma = used > 0 ? ", " : "";
        size_t room = NAME_LIST_SIZE - used;
        used += (size_t)(set_has(roster->nodes, i)
                             ? snprintf(text + used, room, "%s%s", comma, roster->node[i].name)
                             : snprintf(text + used, room, "%s#%u", comma, i));
    }
    return text;
}
