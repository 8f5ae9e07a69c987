#include "aux-daemon/net/link_limits.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Two dialled links and one that is closing for each peer, the store, and the listeners. */
#define DESCRIPTORS_RESERVED 96

struct party {
    struct id pin;
    size_t most;
    size_t taken;
    TAILQ_HEAD(, link_slot) slots; /* quietest first */
};

void link_limits_init(struct link_limits *limits)
{
    struct rlimit limit = {.rlim_cur = 1024};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t spare = limit.rlim_cur / 2 > DESCRIPTORS_RESERVED ? limit.rlim_cur - DESCRIPTORS_RESERVED
                                                             : limit.rlim_cur / 2;
    *limits = (struct link_limits){.most = spare < LINKS_MAX ? (size_t)spare : LINKS_MAX};
}

void link_limits_remove(struct link_limits *limits, struct link_slot *slot)
{
    struct party *party = slot->party;
    if (party == NULL)
        return;
    TAILQ_REMOVE(&party->slots, slot, in_party);
    slot->party = NULL;
    limits->taken--;
    if (--party->taken > 0)
        return;
    table_remove(&limits->parties, &party->pin);
    free(party);
}

bool link_limits_add(struct link_limits *limits, struct link_slot *slot, const struct id *pin,
                     size_t party_most)
{
    link_limits_remove(limits, slot);
    struct party *party = table_find_or_add(&limits->parties, pin, sizeof(*party));
    if (party == NULL)
        return false;
    if (party->taken == 0)
        TAILQ_INIT(&party->slots);
    party->most = id_is_zero(pin) && party_most > limits->most / 2 ? limits->most / 2 : party_most;
    party->taken++;
    limits->taken++;
    slot->party = party;
    TAILQ_INSERT_TAIL(&party->slots, slot, in_party);
    return true;
}

void link_slot_note_activity(struct link_slot *slot)
{
    if (slot->party == NULL)
        return;
    TAILQ_REMOVE(&slot->party->slots, slot, in_party);
    TAILQ_INSERT_TAIL(&slot->party->slots, slot, in_party);
}

/* Nodes, cron and the admin keep their few links while anyone else has one to give up. */
static size_t weight(const struct party *party)
{
    return party->most == LINKS_PER_ROLE_MAX && !id_is_zero(&party->pin)
               ? party->taken
               : party->taken + LINKS_PER_ROLE_MAX;
}

static const struct party *heaviest(const struct link_limits *limits,
                                    const struct link_slot *newcomer)
{
    const struct party *found = NULL;
    for (size_t i = 0; i < limits->parties.count; i++) {
        const struct party *party = limits->parties.rows[i];
        if (TAILQ_FIRST(&party->slots) != newcomer &&
            (found == NULL || weight(party) > weight(found)))
            found = party;
    }
    return found;
}

void *link_limits_surplus(const struct link_limits *limits, const struct link_slot *newcomer)
{
    const struct party *own = newcomer->party;
    const struct party *giver = own->taken > own->most         ? own
                                : limits->taken > limits->most ? heaviest(limits, newcomer)
                                                               : NULL;
    const struct link_slot *slot = giver != NULL ? TAILQ_FIRST(&giver->slots) : NULL;
    return slot != NULL && slot != newcomer ? slot->owner : NULL;
}

void link_limits_destroy(struct link_limits *limits)
{
    table_free(&limits->parties);
}
