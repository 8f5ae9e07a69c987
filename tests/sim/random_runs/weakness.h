/*
 * Ways to make every node break one safety rule, which show that the simulator notices. The linker
 * and the storage callbacks put them in: the nodes' own code has no such switch.
 */
#pragma once

#include "node/node.h"

enum weakness {
    WEAKNESS_NONE,
    WEAKNESS_SMALL_QUORUM, /* Q = k */
    WEAKNESS_NO_SYNC,      /* a share is reported before its name is synced */
    WEAKNESS_ONE_SLOT,     /* a newly staged epoch displaces the one staged before */
    WEAKNESS_TRUST_LEADER, /* the lowest index's word is enough to adopt */
    WEAKNESS_ERASE_HIGHER, /* adopting an epoch erases all others */
    WEAKNESS_COUNT
};

extern const char *const weakness_names[WEAKNESS_COUNT];

void weakness_set(enum weakness weakness);
void weakness_adapt_storage(struct node_storage *storage);
