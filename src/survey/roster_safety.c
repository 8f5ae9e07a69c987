#include "survey/roster_safety.h"

node_set roster_movers(const struct roster *before, const struct roster *after)
{
    return roster_difference(before, after) & before->nodes & ~roster_leavers(before, after);
}

struct roster_safety roster_safety_of(const struct roster_change *change, const struct epoch *epoch,
                                      const struct roster *origin, node_set holders)
{
    node_set leavers = roster_leavers(change->before, change->after) & epoch->eligible;
    node_set newcomers = roster_leavers(change->after, change->before);
    node_set left_earlier = origin != NULL ? roster_leavers(origin, change->before) : epoch->nodes;
    node_set unreachable = change->before->nodes & ~change->up;
    struct roster_safety safety = {
        .staying = holders & change->up & ~leavers,
        .departed = (leavers | left_earlier | unreachable) & epoch->eligible,
        .needs_deal = newcomers & ~epoch->eligible,
        .needs_old_state = epoch->scheme->is_additive ? newcomers & epoch->eligible : 0,
    };
    /* A change that takes no share away makes nothing worse, and may be the repair. */
    if (leavers == 0)
        return safety;
    /* An additive share cannot be healed, so a replaced node is assumed to keep its state. */
    bool keeps_signers = epoch->scheme->is_additive ? set_within(leavers, change->after->nodes)
                                                    : set_size(safety.staying) >= epoch->threshold;
    safety.too_few_signers =
        !keeps_signers || set_size(change->after->nodes & epoch->eligible) <
                              scheme_nodes_to_use(epoch->scheme, epoch->threshold);
    safety.exposes_key = set_size(safety.departed) >= epoch->threshold;
    return safety;
}
