#include "node/runs/reshare.h"

#include "crypto/random.h"
#include "node/peers/suspects.h"
#include "node/runs/stranded.h"
#include "node/staging.h"
#include "protocol/deal_advice.h"

static struct sharing sharing_of(const struct run *run)
{
    struct sharing sharing = record_sharing(run->record);
    sharing.members = run->descriptor.members;
    return sharing;
}

static bool check_willing(const struct node *node, const struct node_key *key,
                          const struct run *run, struct error *err)
{
    if (node->write_failed)
        return FAIL(err, ERROR_STORAGE, "it cannot write its state directory");
    if (!stranded_check_room(node, key, run->record, run->descriptor.members, err))
        return false;
    return !staging_is_full(node, key) ||
           FAIL(err, ERROR_BUSY, "it holds %d epochs that were never adopted; reshare as the admin",
                STAGED_EPOCHS_MAX);
}

static bool admit(const struct node *node, const struct node_key *key, const struct run *run,
                  struct error *err)
{
    const struct epoch *parent = &run->record->epoch;
    node_set members = run->descriptor.members;
    if (!id_equal(&run->record->fields.key_entry->content_hash, &key->item->entry->content_hash))
        return FAIL(err, ERROR_CONFLICT, "the epoch is older than the key's last deal");
    uint64_t number = run->descriptor.number;
    if (number != 0 && !stranded_admit(node, key, run->record, members, number, err))
        return false;
    if (!set_within(members, parent->eligible) ||
        (number == 0 && set_size(members) < reshare_quorum(parent, &node->ring.roster)))
        return FAIL(err, ERROR_CONFLICT, "the members are not a quorum of the epoch's nodes");
    if (run->record->fields.reshares >= RESHARES_MAX)
        return FAIL(err, ERROR_CONFLICT, "the key has had 2^32 reshares; use %s",
                    SHORT_DEAL_COMMAND(&key->entry));
    return check_willing(node, key, run, err);
}

bool reshare_begin(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    if (!set_has(run->descriptor.members, node->self)) {
        run->done = true; /* a leader without the parent only invites, and then watches the polls */
        return true;
    }
    if (!run_take_share(key, run, err) || !admit(node, key, run, err))
        return false;
    struct sharing sharing = sharing_of(run);
    struct buffer deltas[NODE_SLOTS] = {0};
    bool ok = share_ops_of(run->record->epoch.scheme)->draw_deltas(&sharing, node->self, deltas);
    FOR_EACH_NODE (i, sharing.members) {
        if (ok)
            run_send(node, run, node_bit(i), 1, buffer_span(&deltas[i]));
        buffer_free(&deltas[i]);
    }
    return ok || FAIL_RANDOM(err);
}

node_set reshare_senders(const struct node *node, const struct run *run, unsigned round)
{
    (void)node;
    if (run->record == NULL || round > (run->record->epoch.scheme->is_additive ? 2 : 1))
        return 0;
    return run->descriptor.members;
}

/*
 * With fewer than 2k - 2 members, the honest ones' range checks do not bound the polynomial at any
 * other index, so no other node may ever be healed from it. A reshare past stranded nodes exists
 * to heal them, and has so few members only if the admin has waived that rule at each. The waiver
 * covers the nodes of the roster, and none that is added later.
 */
static node_set next_eligible(const struct node *node, const struct run *run)
{
    const struct epoch *parent = &run->record->epoch;
    node_set members = run->descriptor.members;
    bool narrows = parent->scheme->heal_can_leak && set_size(members) < 2 * parent->threshold - 2;
    if (!narrows)
        return parent->eligible;
    return run->descriptor.number == 0 ? members : parent->eligible & node->ring.roster.nodes;
}

static bool stage(struct node *node, struct node_key *key, struct run *run, struct span commitments,
                  struct error *err)
{
    const struct record *parent = run->record;
    const struct record_fields fields = {
        .key_entry = parent->fields.key_entry,
        .roster_entry = node->ring.roster_entry,
        .parent = parent->epoch.id,
        .number = run->descriptor.number != 0 ? run->descriptor.number : parent->fields.number + 1,
        .reshares = parent->fields.reshares + 1,
        .eligible = next_eligible(node, run),
        .members = run->descriptor.members,
        .commitments = commitments,
    };
    struct span share = buffer_span(&run->share);
    struct record *record = record_build(&fields, err);
    if (record != NULL)
        public_key_inherit(&record->public_key, &parent->public_key);
    run->done =
        record != NULL &&
        (!parent->epoch.scheme->is_additive || record_accepts_share(record, node->self, share) ||
         FAIL(err, ERROR_WRONG_ANSWER, "the new shares do not add up to the key")) &&
        check_willing(node, key, run, err) && epoch_stage(node, key, record, share, err);
    if (run->done)
        key->may_exceed_staging = false;
    if (run->done && run->descriptor.number != 0) {
        key->heal.waived_until = 0;
        key->waivers = 0;
    }
    record_release(record);
    return run->done;
}

static bool take_deltas(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    const struct scheme *scheme = run->record->epoch.scheme;
    struct sharing parent = sharing_of(run);
    struct span deltas[NODE_SLOTS];
    struct reshare_result renewal = {0};
    char names[NAME_LIST_SIZE];
    run_spans(run->inbox[1], deltas);
    bool ok = share_ops_of(scheme)->apply_deltas(&parent, node->self, buffer_span(&run->share),
                                                 deltas, &renewal);
    buffer_free(&run->share);
    run->share = renewal.share;
    run->blamed = renewal.cheats;
    suspects_add(node, renewal.cheats, "it sent a bad delta in a reshare");
    if (!ok && renewal.cheats == 0)
        error_set(err, ERROR_INTERNAL, "it ran out of memory, or its new share is not valid");
    else if (!ok)
        error_set(err, ERROR_WRONG_ANSWER, "a bad delta came from %s",
                  roster_names(&node->ring.roster, renewal.cheats, names));
    else if (scheme->is_additive)
        run_send(node, run, parent.members, 2, buffer_span(&renewal.commitments));
    else
        ok = stage(node, key, run, buffer_span(&renewal.commitments), err);
    buffer_free(&renewal.commitments);
    return ok;
}

static bool take_commitments(struct node *node, struct node_key *key, struct run *run,
                             struct error *err)
{
    struct buffer commitments = {0};
    bool ok = true;
    FOR_EACH_NODE (i, run->descriptor.members) {
        put_span(&commitments, buffer_span(&run->inbox[2][i]));
        if (run->inbox[2][i].len != run->inbox[2][node->self].len)
            ok = FAIL(err, ERROR_MALFORMED, "a bad commitment came from %s", node_name(node, i));
    }
    ok = ok && stage(node, key, run, buffer_span(&commitments), err);
    buffer_free(&commitments);
    return ok;
}

bool reshare_step(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    return run->round == 1 ? take_deltas(node, key, run, err)
                           : take_commitments(node, key, run, err);
}
