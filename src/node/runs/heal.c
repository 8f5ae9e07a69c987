#include "node/runs/heal.h"

#include "crypto/random.h"
#include "node/runs/donations.h"
#include "node/staging.h"
#include "protocol/node_choice.h"

#include <inttypes.h>

#define HEALS_AT_ONCE 16
#define VERDICT_GRAIN 100
#define RETRY_PAUSE_MIN 200
#define RETRY_PAUSE_MAX 5000

static struct healing healing_of(const struct run *run)
{
    return (struct healing){.sharing = record_sharing(run->record),
                            .donors = run->descriptor.members,
                            .target = run->descriptor.initiator};
}

static bool is_target(const struct node *node, const struct run *run)
{
    return run->descriptor.initiator == node->self;
}

static bool admit_as_donor(const struct run *run, struct error *err)
{
    const struct epoch *epoch = &run->record->epoch;
    const struct descriptor *descriptor = &run->descriptor;
    if (epoch->scheme->is_additive)
        return FAIL(err, ERROR_UNSUPPORTED, "%s shares cannot be healed", epoch->scheme->name);
    if (set_size(descriptor->members) != epoch->threshold ||
        set_has(descriptor->members, descriptor->initiator))
        return FAIL(err, ERROR_MALFORMED, "a heal takes exactly %u other nodes as donors",
                    epoch->threshold);
    return set_within(descriptor_parties(descriptor), epoch->eligible) ||
           FAIL(err, ERROR_DENIED, "the epoch may not be given to that node");
}

static bool begin(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    if (is_target(node, run)) {
        run->record = record_retain(key_find_record(key, &run->descriptor.epoch_id));
        run->round = 2;
        return true;
    }
    if (!run_take_share(key, run, err) || !admit_as_donor(run, err) ||
        !donations_allow(node, key, run, err))
        return false;
    FOR_EACH_NODE (i, run->descriptor.members & ~node_bit(node->self)) {
        if (!share_ops_of(run->record->epoch.scheme)
                 ->heal_mask(&run->record->public_key, &run->kept[i]))
            return FAIL_RANDOM(err);
        run_send(node, run, node_bit(i), 1, buffer_span(&run->kept[i]));
    }
    return true;
}

static node_set senders(const struct node *node, const struct run *run, unsigned round)
{
    return round == (is_target(node, run) ? 2 : 1) ? run->descriptor.members & ~node_bit(node->self)
                                                   : 0;
}

static bool donate(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    /* Other runs may have used up the ration since this one began. */
    if (!donations_allow(node, key, run, err))
        return false;
    struct healing healing = healing_of(run);
    struct span sent[NODE_SLOTS];
    struct span received[NODE_SLOTS];
    struct buffer donation = {0};
    run_spans(run->kept, sent);
    run_spans(run->inbox[1], received);
    run->done = share_ops_of(run->record->epoch.scheme)
                    ->heal_contribution(&healing, node->self, buffer_span(&run->share), sent,
                                        received, &donation);
    if (run->done) {
        donations_record(node, key, run);
        run_send(node, run, node_bit(healing.target), 2, buffer_span(&donation));
    }
    buffer_free(&donation);
    return run->done || FAIL(err, ERROR_MALFORMED, "a donor's pad is malformed");
}

static bool step(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    if (!is_target(node, run))
        return donate(node, key, run, err);
    struct healing healing = healing_of(run);
    struct span donations[NODE_SLOTS];
    run_spans(run->inbox[2], donations);
    run->accepted =
        share_ops_of(run->record->epoch.scheme)->recover(&healing, donations, &run->share);
    run->resume_at = node->now + 1;
    return true;
}

/*
 * Donors learn one bit, accepted or not, and nothing from when: the node acts on its verdict at a
 * multiple of 100 ms after the last donation. The first call comes after the arithmetic, and so
 * knows which multiple is still ahead.
 */
static bool resume(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    if (run->resume_at == run->heard_at + 1) {
        run->resume_at =
            run->heard_at + ((node->now - run->heard_at) / VERDICT_GRAIN + 1) * VERDICT_GRAIN;
        (void)node_is_due(node, run->resume_at);
        return true;
    }
    char names[NAME_LIST_SIZE];
    (void)roster_names(&node->ring.roster, run->descriptor.members, names);
    if (!run->accepted)
        return FAIL(err, ERROR_WRONG_ANSWER, "the donations of %s do not make the share", names);
    run->done = epoch_stage(node, key, run->record, buffer_span(&run->share), err);
    if (run->done) {
        key->heal = (struct heal_history){0};
        node->last_donors = run->descriptor.members;
        node_log(node, LOG_LEVEL_EVENT, "key %s: healed epoch %" PRIu64 " from %s", key->entry.name,
                 run->record->epoch.number, names);
        keyring_report(&node->ring,
                       &(struct node_event){EVENT_HEAL, .key = key->entry.name,
                                            .epoch = run->record->epoch.number, .detail = names});
    }
    return run->done;
}

static void failed(struct node *node, const struct descriptor *descriptor, const struct id *run_id,
                   const struct error *why)
{
    struct node_key *key = keyring_key(&node->ring, &descriptor->key_id);
    (void)why;
    if (key == NULL || !id_equal(run_id, &key->heal.run_id))
        return;
    struct heal_history *history = &key->heal;
    history->run_id = (struct id){0};
    history->failed_donors = descriptor->members;
    history->pause = earliest(latest(2 * history->pause, RETRY_PAUSE_MIN), RETRY_PAUSE_MAX);
    history->retry_at = node->now + history->pause;
    node_poll_soon(node);
}

const struct run_protocol heal_protocol = {
    .name = "heal",
    .payload_max = SHARING_PAYLOAD_MAX,
    .begin = begin,
    .senders = senders,
    .step = step,
    .resume = resume,
    .failed = failed,
};

static struct support support_of_others(const struct node *node, const struct node_key *key,
                                        const struct record *record)
{
    struct support support = epoch_support(node, key, node->peers.fresh, &record->epoch.id);
    support.holders &= record->epoch.eligible & ~node_bit(node->self);
    return support;
}

static bool is_healable(const struct node *node, const struct node_key *key,
                        const struct record *record)
{
    return set_has(record->epoch.eligible, node->self) &&
           rule_heals(&record->epoch, support_of_others(node, key, record),
                      node->now < key->heal.waived_until);
}

/*
 * Donors that healed another key come first, so that a liar spoils few of a thousand heals.
 * Otherwise a retry takes every holder that was not in the failed attempt before any that was.
 */
static node_set choose_donors(const struct node *node, const struct node_key *key, node_set holders,
                              unsigned count)
{
    node_set proven = node->last_donors & holders;
    node_set first = set_within(key->heal.failed_donors, proven) && key->heal.failed_donors != 0
                         ? 0
                         : choose_at_random(0, proven, count);
    return choose_at_random(choose_at_random(first, holders & ~key->heal.failed_donors, count),
                            holders, count);
}

static bool is_healable_and_in_use(const struct node *node, const struct node_key *key,
                                   const struct record *record)
{
    return is_healable(node, key, record) &&
           (record == key->adopted ||
            set_size(support_of_others(node, key, record).adopters) >= record->epoch.threshold);
}

/*
 * Liars can make a staged epoch look healable and then spoil every heal of it. So half of the
 * retries, at random, are for the epoch in use, which a node also needs beside a higher one.
 */
static const struct record *choose_epoch(const struct node *node, const struct node_key *key)
{
    const struct record *highest = key_highest_record(node, key, is_healable);
    const struct record *in_use = key_highest_record(node, key, is_healable_and_in_use);
    if (in_use == NULL || in_use == highest || key_held_share(key, &in_use->epoch.id) != NULL)
        return highest;
    if (key_held_share(key, &highest->epoch.id) != NULL)
        return in_use;
    bool takes_turn = key->heal.failed_donors != 0 &&
                      choose_at_random(0, node_bit(1) | node_bit(2), 1) == node_bit(1);
    return takes_turn ? in_use : highest;
}

void heal_if_needed(struct node *node, struct node_key *key)
{
    const struct record *best = choose_epoch(node, key);
    if (best == NULL || key_held_share(key, &best->epoch.id) != NULL ||
        !node_is_due(node, key->heal.retry_at) ||
        run_count(node, RUN_HEAL, NULL) >= HEALS_AT_ONCE ||
        run_count(node, RUN_HEAL, &key->entry.id) + run_count(node, RUN_RESHARE, &key->entry.id) >
            0)
        return;

    struct error err;
    struct support support = support_of_others(node, key, best);
    struct descriptor descriptor = {
        .kind = RUN_HEAL,
        .epoch_id = best->epoch.id,
        .members = choose_donors(node, key, support.holders, best->epoch.threshold),
    };
    key->heal.waived_until = 0;
    if (!run_launch(node, key, &descriptor, &key->heal.run_id, &err))
        failed(node, &descriptor, &key->heal.run_id, &err);
}
