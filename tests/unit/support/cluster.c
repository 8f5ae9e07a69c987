#include "support/cluster.h"

#include "support/unit.h"

#include <stdio.h>

struct identity new_identity(void)
{
    struct error err;
    struct identity identity;
    assert_ok(identity_generate(&identity, &err), &err);
    return identity;
}

struct roster roster_of(node_set nodes, uint64_t generation)
{
    struct roster roster = {.generation = generation, .cron = id_of(0xcc), .nodes = nodes};
    FOR_EACH_NODE (i, nodes) {
        (void)snprintf(roster.node[i].name, NAME_SIZE, "n%u", i);
        (void)snprintf(roster.node[i].address, ADDRESS_SIZE, "vm%u.example:7411", i);
        roster.node[i].pin = id_of((uint8_t)i);
    }
    return roster;
}

struct entry *signed_roster(const struct identity *admin, node_set nodes, uint64_t generation)
{
    struct error err;
    struct roster roster = roster_of(nodes, generation);
    struct entry *entry = roster_sign(&roster, admin, &err);
    assert_ok(entry, &err);
    return entry;
}
