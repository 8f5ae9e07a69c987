#include "aux-daemon/net/link_limits.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Two dialled links and one that is closing for each peer, the store, and the listeners. */
#define DESCRIPTORS_RESERVED 96

#define HANDSHAKE_PLACES_MAX 256
/* They come out of the reserved descriptors. */
#define EXTRA_PLACES_FOR_ROLES_MAX 24
/*
 * How long a link must have been quiet to count as idle. A provider of version 0.1.0 does not dial
 * again during the operation that opened a link, which may be waiting for another node.
 */
#define QUIET_AFTER_USE 250
#define QUIET_BEFORE_USE 2000
/* One operation's default time-out. A link that only asks for tickets never counts as served. */
#define TURN_MAX 5000
/* How long a stranger may keep the node waiting while others wait for its place. */
#define STALL_MAX 2000
#define URGENT_STALL_MAX 500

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

void link_slot_note_activity(struct link_slot *slot, millis now)
{
    slot->quiet_since = now;
    if (slot->party == NULL)
        return;
    TAILQ_REMOVE(&slot->party->slots, slot, in_party);
    TAILQ_INSERT_TAIL(&slot->party->slots, slot, in_party);
}

static const struct party *strangers_of(const struct link_limits *limits)
{
    static const struct id nobody;
    return table_find(&limits->parties, &nobody);
}

size_t link_limits_strangers(const struct link_limits *limits)
{
    const struct party *strangers = strangers_of(limits);
    return strangers != NULL ? strangers->taken : 0;
}

bool link_limits_are_exceeded(const struct link_limits *limits)
{
    const struct party *strangers = strangers_of(limits);
    return limits->taken > limits->most ||
           (strangers != NULL && strangers->taken > strangers->most);
}

static size_t extra_places(const struct link_limits *limits)
{
    return limits->most / 4 < EXTRA_PLACES_FOR_ROLES_MAX ? limits->most / 4
                                                         : EXTRA_PLACES_FOR_ROLES_MAX;
}

bool link_limits_have_room_for_roles(const struct link_limits *limits)
{
    const struct party *strangers = strangers_of(limits);
    size_t extra = extra_places(limits);
    return limits->taken < limits->most + extra &&
           (strangers == NULL || strangers->taken < strangers->most + extra);
}

static size_t known_most(const struct link_limits *limits)
{
    size_t kept = limits->most / 4;
    return limits->most - (kept < HANDSHAKE_PLACES_MAX ? kept : HANDSHAKE_PLACES_MAX);
}

bool link_limits_are_crowded(const struct link_limits *limits)
{
    return limits->taken > known_most(limits) &&
           limits->taken - link_limits_strangers(limits) > known_most(limits);
}

static bool is_idle(const struct link_slot *slot, millis now)
{
    return !slot->is_busy &&
           now - slot->quiet_since >= (slot->has_served ? QUIET_AFTER_USE : QUIET_BEFORE_USE);
}

static bool has_had_turn(const struct link_slot *slot, millis now)
{
    return slot->has_served || now - slot->placed_at >= TURN_MAX || is_idle(slot, now);
}

typedef bool slot_test(const struct link_slot *slot, millis now);

static const struct link_slot *quietest(const struct party *party, slot_test *may_go, millis now)
{
    const struct link_slot *slot = TAILQ_FIRST(&party->slots);
    while (slot != NULL && !may_go(slot, now))
        slot = TAILQ_NEXT(slot, in_party);
    return slot;
}

void *link_limits_own_surplus(const struct link_slot *newcomer)
{
    const struct party *own = newcomer->party;
    if (own->taken <= own->most || id_is_zero(&own->pin))
        return NULL;
    const struct link_slot *slot = TAILQ_FIRST(&own->slots);
    while (slot != newcomer && slot->is_busy)
        slot = TAILQ_NEXT(slot, in_party);
    return (slot != newcomer ? slot : TAILQ_FIRST(&own->slots))->owner;
}

static bool is_client(const struct party *party)
{
    return party->most == LINKS_PER_CLIENT_MAX;
}

/*
 * Of the links that may go, the quietest of the peer with the most. Nodes, cron and admins keep
 * theirs while a client has one. With `spares_others`, so do all beside a client that has half.
 */
static void *choose(const struct link_limits *limits, slot_test *may_go, bool spares_others,
                    millis now)
{
    const struct link_slot *found = NULL;
    bool has_clients = false;
    for (size_t i = 0; i < limits->parties.count && !has_clients; i++)
        has_clients = is_client(limits->parties.rows[i]);
    for (size_t i = 0; i < limits->parties.count; i++) {
        const struct party *party = limits->parties.rows[i];
        if (id_is_zero(&party->pin) || is_client(party) != has_clients ||
            (found != NULL && party->taken < found->party->taken))
            continue;
        const struct link_slot *slot = quietest(party, may_go, now);
        if (spares_others && party->taken > known_most(limits) / 2)
            return slot != NULL ? slot->owner : NULL;
        if (slot != NULL && (found == NULL || party->taken > found->party->taken ||
                             slot->quiet_since < found->quiet_since))
            found = slot;
    }
    return found != NULL ? found->owner : NULL;
}

void *link_limits_idle_surplus(const struct link_limits *limits, millis now)
{
    return link_limits_are_crowded(limits) ? choose(limits, is_idle, true, now) : NULL;
}

void *link_limits_busy_surplus(const struct link_limits *limits, millis now)
{
    if (!link_limits_are_crowded(limits))
        return NULL;
    void *idle = choose(limits, is_idle, false, now);
    return idle != NULL ? idle : choose(limits, has_had_turn, false, now);
}

static bool is_stalled(const struct link_slot *slot, millis since)
{
    return !slot->is_busy && slot->quiet_since <= since;
}

/* A distant node needs more time than urgency allows. Anyone can claim to be one, so few get it. */
void *link_limits_stalled_stranger(const struct link_limits *limits, bool is_urgent, millis now)
{
    const struct party *strangers = strangers_of(limits);
    if (strangers == NULL || !link_limits_are_exceeded(limits))
        return NULL;
    size_t spared = 0;
    const struct link_slot *slot = NULL;
    TAILQ_FOREACH (slot, &strangers->slots, in_party) {
        if (is_stalled(slot, now - STALL_MAX))
            break;
        if (is_urgent && is_stalled(slot, now - URGENT_STALL_MAX) &&
            (!slot->claims_role || ++spared > extra_places(limits) / 2))
            break;
    }
    return slot != NULL ? slot->owner : NULL;
}

void link_limits_destroy(struct link_limits *limits)
{
    table_free(&limits->parties);
}
