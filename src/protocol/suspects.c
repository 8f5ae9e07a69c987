#include "hermes/protocol/suspects.h"

#include "hermes/protocol/node_state.h"

#include <stdio.h>

#define SUSPICION_PERIOD 900000

node_set suspects_now(const struct node *node)
{
    node_set suspects = 0;
    FOR_EACH_NODE (i, node_peers(node))
        suspects |= node->now < node->suspects.until[i] ? node_bit(i) : 0;
    return suspects;
}

void suspects_add(struct node *node, node_set nodes, const char *why)
{
    FOR_EACH_NODE (i, nodes & node_peers(node)) {
        if (node->now >= node->suspects.until[i])
            node_log(node, LOG_LEVEL_WARNING, "node %s is suspect: %s", node_name(node, i), why);
        node->suspects.until[i] = node->now + SUSPICION_PERIOD;
    }
}

void suspects_tick(struct node *node)
{
    char name[PEER_NAME_SIZE];
    char why[PEER_NAME_SIZE + 32];
    keyring_lock(&node->ring);
    struct accusation accusation = node->ring.accusation;
    node->ring.accusation.accused = 0;
    keyring_unlock(&node->ring);
    if (accusation.accused == 0)
        return;
    keyring_describe(&node->ring, &accusation.accuser, name);
    (void)snprintf(why, sizeof(why), "%s got wrong answers from it", name);
    suspects_add(node, accusation.accused, why);
}
