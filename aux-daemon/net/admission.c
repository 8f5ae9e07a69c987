#include "aux-daemon/net/admission.h"

#include "aux-daemon/net/connection_state.h"

/* A search that found no link to close is repeated this often. */
#define REVIEW_PERIOD 10
/* Whoever waits in the listen queue gives up after 5 s. */
#define HOLD_MAX 2000

static const char too_many[] = "there are too many links, and it was the quietest";
static const char too_slow[] = "there are too many links, and it was slow to prove who it is";

/* Its purpose is to end the turn. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    (void)context;
}

bool admission_init(struct connections *all)
{
    all->admission.timer = evtimer_new(all->base, on_timer, NULL);
    return all->admission.timer != NULL;
}

bool admission_place(struct connection *connection)
{
    static const struct id strangers;
    bool known = connection->role != ROLE_UNKNOWN;
    size_t most = !known                            ? STRANGER_LINKS_MAX
                  : connection->role == ROLE_CLIENT ? LINKS_PER_CLIENT_MAX
                                                    : LINKS_PER_ROLE_MAX;
    connection->link_slot.owner = connection;
    connection->link_slot.quiet_since = clock_monotonic();
    if (known && connection->link_slot.placed_at == 0)
        connection->link_slot.placed_at = connection->link_slot.quiet_since;
    /* Favoured links are counted apart, so that a thief with only a node's file displaces none. */
    struct id party = known ? connection->holder : strangers;
    party.bytes[0] ^= connection->is_favoured;
    return link_limits_add(&connection->all->link_limits, &connection->link_slot, &party, most);
}

void admission_count(struct connection *connection)
{
    if (!admission_place(connection)) {
        link_break(connection->link, "out of memory");
        return;
    }
    struct connection *surplus = link_limits_own_surplus(&connection->link_slot);
    if (surplus != NULL)
        connection_shed(surplus, too_many);
}

static void update_hold(struct connections *all)
{
    struct admission *admission = &all->admission;
    bool holds_clients = link_limits_are_exceeded(&all->link_limits);
    bool holds_roles = holds_clients && !link_limits_have_room_for_roles(&all->link_limits);
    if (admission->is_holding != holds_clients || admission->holds_roles != holds_roles)
        listener_hold(admission->listener, holds_clients, holds_roles);
    admission->is_holding = holds_clients;
    admission->holds_roles = holds_roles;
}

void admission_accept(struct connection *connection)
{
    struct connections *all = connection->all;
    if (!admission_place(connection)) {
        link_break(connection->link, "out of memory");
        return;
    }
    /* Time in the listen queue counts, or each stalling connection would hold up those behind. */
    int fd = connection->link->socket.fd;
    connection->link_slot.quiet_since -= listener_time_in_queue(fd);
    connection->link_slot.is_busy = socket_has_input(fd);
    if (!all->admission.is_holding)
        all->admission.newest_came_at = connection->link_slot.quiet_since;
    all->admission.review_at = 0;
    update_hold(all);
}

static bool is_overdue(const struct admission *admission, millis now)
{
    return admission->is_holding && now - admission->newest_came_at >= HOLD_MAX;
}

/* Clients that are never idle must not keep everyone else out. */
static void send_one_away(struct connections *all, millis now)
{
    struct admission *admission = &all->admission;
    if (admission->leaving == NULL && is_overdue(admission, now))
        admission->leaving = link_limits_busy_surplus(&all->link_limits, now);
}

static bool shed_one(struct connections *all, millis now)
{
    struct connection *idle = link_limits_idle_surplus(&all->link_limits, now);
    if (idle != NULL) {
        connection_shed(idle, too_many);
        return true;
    }
    if (!all->admission.is_holding)
        return false;
    struct connection *stalled =
        link_limits_stalled_stranger(&all->link_limits, is_overdue(&all->admission, now), now);
    if (stalled != NULL)
        connection_shed(stalled, too_slow);
    return stalled != NULL;
}

void admission_review(struct connections *all)
{
    static const struct timeval period = {.tv_usec = REVIEW_PERIOD * 1000L};
    struct admission *admission = &all->admission;
    const struct link_limits *limits = &all->link_limits;
    if (admission->leaving != NULL && admission->leaving->in_flight == 0) {
        connection_shed(admission->leaving, "there are too many links, and others are waiting");
        admission->review_at = 0;
    }
    if (!admission->is_holding && !link_limits_are_crowded(limits))
        return;
    millis now = clock_monotonic();
    /* If the node itself was held up, links that it has not read since only seem quiet. */
    millis seen_until = admission->reviewed_at;
    admission->reviewed_at = now;
    if (now >= admission->review_at) {
        while (shed_one(all, seen_until))
            continue;
        send_one_away(all, seen_until);
        admission->review_at = now + REVIEW_PERIOD;
    }
    update_hold(all);
    if (!evtimer_pending(admission->timer, NULL))
        (void)evtimer_add(admission->timer, &period);
}

void admission_destroy(struct connections *all)
{
    if (all->admission.timer != NULL)
        event_free(all->admission.timer);
}
