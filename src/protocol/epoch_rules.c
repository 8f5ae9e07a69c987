#include "protocol/epoch_rules.h"

#include "protocol/epoch_record.h"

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

static uint64_t lower(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

uint64_t rule_skip_limit(uint64_t adopted, uint16_t waivers)
{
    uint64_t long_skip = lower(adopted + EPOCHS_SKIPPED_MAX, EPOCH_NUMBER_HIGH);
    uint64_t short_skip = adopted + EPOCHS_SKIPPED_WHEN_HIGH;
    uint64_t unaided = long_skip > short_skip ? long_skip : short_skip;
    return lower(unaided + waivers * EPOCHS_SKIPPED_PER_WAIVER, DEAL_NUMBER_MAX);
}

bool rule_may_overtake(const struct epoch *parent, const struct epoch *adopted)
{
    return adopted->key_generation == parent->key_generation &&
           epoch_compare(adopted, parent) > 0 &&
           adopted->number < rule_skip_limit(parent->number, 0);
}

unsigned rule_overtaking_members(const struct epoch *parent, bool waived)
{
    return parent->scheme->heal_can_leak && !waived ? 2 * parent->threshold - 2 : parent->threshold;
}
