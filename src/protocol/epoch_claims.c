#include "protocol/epoch_claims.h"

#include "protocol/epoch_rules.h"

node_set claim_holders(const struct claims *claims, const struct epoch *epoch)
{
    node_set holders = 0;
    FOR_EACH_NODE (i, claims->up & epoch->eligible) {
        const struct peer_epochs *report = claims->reports[i];
        /* By every field, since one node could claim another threshold or number for a real id. */
        for (unsigned n = 0; report != NULL && n < report->count; n++)
            holders |= epoch_equal(&report->held[n], epoch) ? node_bit(i) : 0;
    }
    return holders;
}

static bool last_deal_is_adopted(const struct claims *claims)
{
    FOR_EACH_NODE (i, claims->up) {
        const struct peer_epochs *report = claims->reports[i];
        if (report != NULL && report->has_adopted &&
            report->adopted.key_generation == claims->key->generation)
            return true;
    }
    return false;
}

static bool has_record(const struct claims *claims, const struct epoch *epoch)
{
    const struct record *record =
        claims->records != NULL ? table_find(claims->records, &epoch->id) : NULL;
    return record != NULL && id_equal(&record->key.id, &claims->key->id) &&
           epoch_equal(&record->epoch, epoch);
}

bool claim_is_signed(const struct claims *claims, const struct epoch *epoch)
{
    const struct key_entry *key = claims->key;
    bool as_in_entry = epoch->scheme == key->scheme && epoch->threshold == key->threshold;
    if (epoch->key_generation >= key->generation)
        return epoch->key_generation == key->generation && as_in_entry;
    /* Liars may keep an earlier deal's entry, so its record counts only until the next deal. */
    return as_in_entry || set_size(claim_holders(claims, epoch)) >= key->threshold ||
           (has_record(claims, epoch) && !last_deal_is_adopted(claims));
}

bool claim_is_confirmed(const struct claims *claims, const struct epoch *epoch)
{
    unsigned holders = set_size(claim_holders(claims, epoch));
    return holders >= epoch->threshold && holders >= claims->key->threshold &&
           claim_is_signed(claims, epoch);
}

const struct epoch *claim_adopted_by(const struct claims *claims, unsigned node)
{
    const struct peer_epochs *report = claims->reports[node];
    return report != NULL && report->has_adopted && claim_is_signed(claims, &report->adopted)
               ? &report->adopted
               : NULL;
}

node_set claim_eligible(const struct claims *claims, const struct epoch *epoch)
{
    if (claim_is_confirmed(claims, epoch))
        return epoch->eligible;
    node_set eligible = epoch->eligible | (claims->roster->nodes & ~claims->up);
    FOR_EACH_NODE (i, claims->up) {
        const struct epoch *adopted = claim_adopted_by(claims, i);
        eligible |= adopted != NULL ? adopted->eligible : 0;
    }
    return eligible;
}

static node_set willing_nodes(const struct claims *claims)
{
    node_set willing = 0;
    FOR_EACH_NODE (i, claims->up & claims->writable)
        willing |= claims->reports[i] != NULL && !claims->reports[i]->full ? node_bit(i) : 0;
    return willing;
}

static unsigned quorum_among(const struct key_entry *key, node_set nodes)
{
    return key->scheme->is_additive ? key->threshold : rule_quorum(set_size(nodes), key->threshold);
}

static void raise_spare(int *spare, node_set nodes, unsigned needed)
{
    int found = (int)set_size(nodes) - (int)needed;
    if (found > *spare)
        *spare = found;
}

static void weigh_epoch(const struct claims *claims, const struct epoch *epoch,
                        struct spares *spares)
{
    node_set holders = claim_holders(claims, epoch);
    raise_spare(&spares->signing, holders, scheme_nodes_to_use(epoch->scheme, epoch->threshold));
    if (epoch->key_generation == claims->key->generation)
        raise_spare(
            &spares->resharing, holders & willing_nodes(claims),
            quorum_among(claims->key, claims->roster->nodes & claim_eligible(claims, epoch)));
}

/* In the middle of a reshare, some nodes may have erased the adopted epoch for a staged one. */
struct spares claims_spares(const struct claims *claims)
{
    const struct key_entry *key = claims->key;
    struct spares spares = {
        .signing = -(int)scheme_nodes_to_use(key->scheme, key->threshold),
        .resharing = -(int)quorum_among(key, claims->roster->nodes),
    };
    const struct epoch *last = NULL;
    FOR_EACH_NODE (i, claims->up) {
        for (unsigned n = 0; claims->reports[i] != NULL && n < claims->reports[i]->count; n++) {
            const struct epoch *epoch = &claims->reports[i]->held[n];
            if ((last == NULL || !epoch_equal(epoch, last)) && claim_is_signed(claims, epoch))
                weigh_epoch(claims, epoch, &spares);
            last = epoch;
        }
    }
    return spares;
}
