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

void link_limits_init(struct link_limits *link_limits)
{
    struct rlimit limit = {.rlim_cur = 1024};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t spare = limit.rlim_cur / 2 > DESCRIPTORS_RESERVED ? limit.rlim_cur - DESCRIPTORS_RESERVED
                                                             : limit.rlim_cur / 2;
    *link_limits = (struct link_limits){.most = spare < LINKS_MAX ? (size_t)spare : LINKS_MAX};
}

void link_limits_remove(struct link_limits *link_limits, struct link_slot *link_slot)
{
    struct party *party = link_slot->party;
    if (party == NULL)
        return;
    TAILQ_REMOVE(&party->slots, link_slot, in_party);
    link_slot->party = NULL;
    link_limits->taken--;
    if (--party->taken > 0)
        return;
    table_remove(&link_limits->parties, &party->pin);
    free(party);
}

bool link_limits_add(struct link_limits *link_limits, struct link_slot *link_slot,
                     const struct id *pin, size_t party_most)
{
    link_limits_remove(link_limits, link_slot);
    struct party *party = table_find(&link_limits->parties, pin);
    if (party == NULL) {
        party = calloc(1, sizeof(*party));
        if (party == NULL)
            return false;
        party->pin = *pin;
        TAILQ_INIT(&party->slots);
        if (!table_insert(&link_limits->parties, party)) {
            free(party);
            return false;
        }
    }
    party->most =
        id_is_zero(pin) && party_most > link_limits->most / 2 ? link_limits->most / 2 : party_most;
    party->taken++;
    link_limits->taken++;
    link_slot->party = party;
    TAILQ_INSERT_TAIL(&party->slots, link_slot, in_party);
    return true;
}

void link_slot_note_activity(struct link_slot *link_slot)
{
    if (link_slot->party == NULL)
        return;
    TAILQ_REMOVE(&link_slot->party->slots, link_slot, in_party);
    TAILQ_INSERT_TAIL(&link_slot->party->slots, link_slot, in_party);
}

/* Nodes, cron and the admin keep their few links while anyone else has one to give up. */
static size_t weight(const struct party *party)
{
    return party->most == LINKS_PER_ROLE_MAX && !id_is_zero(&party->pin)
               ? party->taken
               : party->taken + LINKS_PER_ROLE_MAX;
}

static const struct party *heaviest(const struct link_limits *link_limits,
                                    const struct link_slot *newcomer)
{
    const struct party *found = NULL;
    for (size_t i = 0; i < link_limits->parties.count; i++) {
        const struct party *party = link_limits->parties.rows[i];
        if (TAILQ_FIRST(&party->slots) != newcomer &&
            (found == NULL || weight(party) > weight(found)))
            found = party;
    }
    return found;
}

void *link_limits_surplus(const struct link_limits *link_limits, const struct link_slot *newcomer)
{
    const struct party *own = newcomer->party;
    const struct party *giver = own->taken > own->most ? own
                                : link_limits->taken > link_limits->most
                                    ? heaviest(link_limits, newcomer)
                                    : NULL;
    const struct link_slot *link_slot = giver != NULL ? TAILQ_FIRST(&giver->slots) : NULL;
    return link_slot != NULL && link_slot != newcomer ? link_slot->owner : NULL;
}

void link_limits_destroy(struct link_limits *link_limits)
{
    table_free(&link_limits->parties);
}
