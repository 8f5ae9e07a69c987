#include "protocol/node_choice.h"

#include "crypto/random.h"

#include <stdint.h>

node_set choose_at_random(node_set chosen, node_set pool, unsigned count)
{
    uint32_t draws[MAX_NODES] = {0};
    bool random = random_bytes(draws, sizeof(draws));
    for (size_t n = 0; set_size(chosen) < count && (pool &= ~chosen) != 0; n++)
        chosen |=
            node_bit(set_next(pool & ~set_lowest(pool, random ? draws[n] % set_size(pool) : 0), 0));
    return chosen;
}

node_set choose_following(node_set chosen, node_set pool, unsigned start, unsigned count)
{
    for (unsigned step = 0; step < MAX_NODES && set_size(chosen) < count; step++)
        chosen |= pool & node_bit((start + step) % MAX_NODES + 1);
    return chosen;
}

bool blame_narrow(node_set *unexplained, node_set worked)
{
    bool narrows = (*unexplained & worked) != 0;
    *unexplained &= ~worked;
    return narrows && set_size(*unexplained) == 1;
}
