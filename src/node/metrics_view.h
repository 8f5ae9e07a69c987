/* How a node sees its peers and keys, for its host's metrics. Call these on the node's thread. */
#pragma once

#include "node/host.h"

struct node_metrics {
    const struct roster *roster;
    node_set peers;
    node_set up;
    node_set suspects;
    node_set link_alarms;
    node_set policy_forks;
    uint64_t policy_version;
    bool can_write;
    millis now;
};

struct key_metrics {
    const char *name;
    uint64_t epoch; /* 0 if none is adopted */
    millis age;     /* since this node staged it; -1 if it does not hold it */
    unsigned nodes; /* that should hold it */
    unsigned holders;
    int signing_spare; /* negative if too many nodes have failed */
    int resharing_spare;
    unsigned epochs_held;
    int tickets;      /* -1 if the key type has none */
    millis time_left; /* of its stock; -1 if it has a spare node or no demand */
};

enum readiness {
    READINESS_STARTING,
    READINESS_READY,
    READINESS_RETIRED, /* the roster does not have this node */
};

enum readiness metrics_readiness(const struct node *node);
struct node_metrics metrics_of_node(const struct node *node);
/* The next key after position *at, which starts at 0. False at the end. */
bool metrics_of_next_key(struct node *node, size_t *at, struct key_metrics *view);
