#include "node/runs/donations.h"

#include "node/roles.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* For each key and adopted epoch, so that an empty node gets any number of keys at full speed. */
#define UNRATIONED_DONATIONS 4
/* Further ones share a ration over all keys. The interval is an honest target's longest pause. */
#define RATION_BURST 16
#define RATION_INTERVAL 5000

static enum heal_opener opener_of(const struct run *run)
{
    return run->opener == run->descriptor.initiator ? HEAL_OPENED_BY_TARGET : HEAL_OPENED_BY_DONOR;
}

static bool is_rationed(const struct node_key *key, const struct run *run)
{
    return key->donated[run->descriptor.initiator][opener_of(run)] >= UNRATIONED_DONATIONS;
}

bool donations_allow(const struct node *node, const struct node_key *key, const struct run *run,
                     struct error *err)
{
    unsigned target = run->descriptor.initiator;
    millis paid_until = node->donations[target].paid_until[opener_of(run)];
    return !is_rationed(key, run) ||
           paid_until <= node->now + (millis)(RATION_BURST - 1) * RATION_INTERVAL ||
           FAIL(err, ERROR_BUSY,
                "node %s keeps asking for the same shares, so it gets one every %d seconds",
                node_name(node, target), RATION_INTERVAL / 1000);
}

const struct donation_tally *donations_to(const struct node *node, unsigned index)
{
    const struct donation_tally *donations = &node->donations[index];
    return strcmp(donations->recipient, node_name(node, index)) == 0 ? donations : NULL;
}

void put_donations(struct buffer *out, const struct node *node, unsigned index)
{
    const struct donation_tally *donations = donations_to(node, index);
    if (donations == NULL)
        return;
    struct note note = {NOTE_DONATIONS, index, node->now - donations->last_at,
                        .count = donations->count};
    memcpy(note.name, donations->last_key, NAME_SIZE);
    put_note(out, &note);
}

static void report(struct node *node, const struct node_key *key, const struct run *run,
                   bool is_repeat)
{
    const struct roster_node *target = &node->ring.roster.node[run->descriptor.initiator];
    char names[NAME_LIST_SIZE];
    char peer[PEER_NAME_SIZE];
    char detail[NAME_LIST_SIZE + 32];
    (void)snprintf(peer, sizeof(peer), "node %s", target->name);
    (void)snprintf(detail, sizeof(detail), "%sdonors %s", is_repeat ? "repeated; " : "",
                   roster_names(&node->ring.roster, run->descriptor.members, names));
    node_log(node, is_repeat ? LOG_LEVEL_WARNING : LOG_LEVEL_EVENT,
             "key %s: donating to a heal of %s at %s, epoch %" PRIu64 " (%s)", key->entry.name,
             peer, target->address, run->record->epoch.number, detail);
    keyring_report(&node->ring,
                   &(struct node_event){EVENT_DONATE, .key = key->entry.name, .peer = peer,
                                        .pin = &target->pin, .epoch = run->record->epoch.number,
                                        .detail = detail});
}

void donations_record(struct node *node, struct node_key *key, const struct run *run)
{
    unsigned target = run->descriptor.initiator;
    struct donation_tally *donations = &node->donations[target];
    uint8_t *donated = key->donated[target];
    report(node, key, run, donated[HEAL_OPENED_BY_TARGET] + donated[HEAL_OPENED_BY_DONOR] > 0);

    if (donations_to(node, target) == NULL) {
        *donations = (struct donation_tally){0};
        (void)snprintf(donations->recipient, NAME_SIZE, "%s", node_name(node, target));
    }
    donations->count++;
    donations->last_at = node->now;
    memcpy(donations->last_key, key->entry.name, NAME_SIZE);

    millis *paid_until = &donations->paid_until[opener_of(run)];
    if (is_rationed(key, run))
        *paid_until = latest(*paid_until, node->now) + RATION_INTERVAL;
    else
        donated[opener_of(run)]++;
}
