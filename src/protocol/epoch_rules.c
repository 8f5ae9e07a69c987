#include "protocol/epoch_rules.h"

unsigned rule_quorum(unsigned nodes, unsigned threshold)
{
    if (nodes <= threshold)
        return threshold;
    unsigned survives_liars = nodes < 2 * threshold - 1 ? nodes : 2 * threshold - 1;
    unsigned outnumbers_absent = nodes - threshold + 1;
    return survives_liars > outnumbers_absent ? survives_liars : outnumbers_absent;
}

bool rule_adopts(const struct epoch *epoch, struct support support)
{
    return set_size(support.holders & epoch->nodes) >=
           rule_quorum(set_size(epoch->nodes), epoch->threshold);
}

bool rule_erases(const struct epoch *held, const struct epoch *adopted)
{
    return epoch_compare(held, adopted) < 0;
}

bool rule_heals(const struct epoch *epoch, struct support support, bool waived)
{
    unsigned holders = set_size(support.holders);
    if (epoch->scheme->is_additive || holders < epoch->threshold)
        return false;
    return !epoch->scheme->heal_can_leak || waived || holders >= 2 * epoch->threshold - 2 ||
           set_size(support.holders & support.adopters) >= epoch->threshold;
}

bool rule_may_overtake(const struct epoch *parent, const struct epoch *adopted)
{
    return adopted->key_generation == parent->key_generation &&
           epoch_compare(adopted, parent) > 0 &&
           adopted->number < parent->number + EPOCHS_SKIPPED_MAX;
}

unsigned rule_overtaking_members(const struct epoch *parent, bool waived)
{
    return parent->scheme->heal_can_leak && !waived ? 2 * parent->threshold - 2 : parent->threshold;
}
