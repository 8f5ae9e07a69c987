#include "node/epochs/disputes.h"

static node_set blamed_among(const struct disputes *disputes, node_set members)
{
    node_set blamed = 0;
    FOR_EACH_NODE (i, members)
        blamed |= disputes->blamed_by[i] & members;
    return blamed;
}

node_set disputes_cover(const struct disputes *disputes, node_set members, unsigned most)
{
    node_set blamed = blamed_among(disputes, members);
    node_set involved = blamed;
    FOR_EACH_NODE (i, members)
        involved |= (disputes->blamed_by[i] & members) != 0 ? node_bit(i) : 0;

    node_set best = blamed;
    for (node_set out = involved; out != 0; out = (out - 1) & involved) {
        if (set_size(out) < set_size(best) && set_size(out) <= most &&
            blamed_among(disputes, members & ~out) == 0)
            best = out;
    }
    return set_size(best) <= most ? best : 0;
}
