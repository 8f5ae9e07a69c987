#include "aux-daemon/net/link_limits.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Two dialled links and one that is closing for each peer, the store, and the listeners. */
#define DESCRIPTORS_RESERVED 96

struct party {
    struct id pin;
    size_t most;
    size_t taken;
    TAILQ_HEAD(, seat) seats; /* quietest first */
};

void seating_init(struct seating *seating)
{
    struct rlimit limit = {.rlim_cur = 1024};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t spare = limit.rlim_cur / 2 > DESCRIPTORS_RESERVED ? limit.rlim_cur - DESCRIPTORS_RESERVED
                                                             : limit.rlim_cur / 2;
    *seating = (struct seating){.most = spare < LINKS_MAX ? (size_t)spare : LINKS_MAX};
}

void seating_leave(struct seating *seating, struct seat *seat)
{
    struct party *party = seat->party;
    if (party == NULL)
        return;
    TAILQ_REMOVE(&party->seats, seat, in_party);
    seat->party = NULL;
    seating->taken--;
    if (--party->taken > 0)
        return;
    table_remove(&seating->parties, &party->pin);
    free(party);
}

bool seating_place(struct seating *seating, struct seat *seat, const struct id *pin,
                   size_t party_most)
{
    seating_leave(seating, seat);
    struct party *party = table_find(&seating->parties, pin);
    if (party == NULL) {
        party = calloc(1, sizeof(*party));
        if (party == NULL)
            return false;
        party->pin = *pin;
        TAILQ_INIT(&party->seats);
        if (!table_insert(&seating->parties, party)) {
            free(party);
            return false;
        }
    }
    party->most =
        id_is_zero(pin) && party_most > seating->most / 2 ? seating->most / 2 : party_most;
    party->taken++;
    seating->taken++;
    seat->party = party;
    TAILQ_INSERT_TAIL(&party->seats, seat, in_party);
    return true;
}

void seat_note_activity(struct seat *seat)
{
    if (seat->party == NULL)
        return;
    TAILQ_REMOVE(&seat->party->seats, seat, in_party);
    TAILQ_INSERT_TAIL(&seat->party->seats, seat, in_party);
}

/* Nodes, cron and the admin keep their few links while anyone else has one to give up. */
static size_t weight(const struct party *party)
{
    return party->most == LINKS_PER_ROLE_MAX && !id_is_zero(&party->pin)
               ? party->taken
               : party->taken + LINKS_PER_ROLE_MAX;
}

static const struct party *heaviest(const struct seating *seating, const struct seat *newcomer)
{
    const struct party *found = NULL;
    for (size_t i = 0; i < seating->parties.count; i++) {
        const struct party *party = seating->parties.rows[i];
        if (TAILQ_FIRST(&party->seats) != newcomer &&
            (found == NULL || weight(party) > weight(found)))
            found = party;
    }
    return found;
}

void *seating_surplus(const struct seating *seating, const struct seat *newcomer)
{
    const struct party *own = newcomer->party;
    const struct party *giver = own->taken > own->most           ? own
                                : seating->taken > seating->most ? heaviest(seating, newcomer)
                                                                 : NULL;
    const struct seat *seat = giver != NULL ? TAILQ_FIRST(&giver->seats) : NULL;
    return seat != NULL && seat != newcomer ? seat->owner : NULL;
}

void seating_destroy(struct seating *seating)
{
    table_free(&seating->parties);
}
