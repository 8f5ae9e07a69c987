/*
 * The nodes that seem to have cheated lately. Any peer could be framing another, so suspicion
 * only orders nodes and raises an alert. It never evicts one. It takes this node's own evidence or
 * the word of two key files; one key file's accusation is only shown.
 */
#ifndef HERMES_NODE_PEERS_SUSPECTS_H
#define HERMES_NODE_PEERS_SUSPECTS_H

#include "node/keyring.h"

#define ACCUSER_NAME_SIZE (PEER_NAME_SIZE + NAME_SIZE + 8)
#define REASON_SIZE 128

struct accuser {
    struct id pin;
    struct id accused_pin; /* the accusation does not pass to a node's successor */
    millis until;
};

struct suspects {
    millis until[NODE_SLOTS]; /* on this node's own evidence */
    char why[NODE_SLOTS][REASON_SIZE];
    struct accuser accusers[NODE_SLOTS][ACCUSERS_MAX];
};

struct accusation {
    char accuser[ACCUSER_NAME_SIZE]; /* "node a", "admin" or "client web1 of key www" */
    const char *reason;
    millis age;
};

struct node;

/* For what this node has seen for itself. */
void suspects_add(struct node *node, node_set nodes, const char *why);
node_set suspects_now(const struct node *node);
/* The next one that stands against a node after position *at, which starts at 0. */
bool suspects_next_accusation(const struct node *node, unsigned index, size_t *at,
                              struct accusation *accusation);
/* Takes what clients have told the workers. */
void suspects_tick(struct node *node);

#endif
