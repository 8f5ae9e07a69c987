#include "combiner/node_health.h"

#include "protocol/node_choice.h"

#include <string.h>

#define BACKOFF_MIN 250
#define BACKOFF_MAX 8000
#define LOOK_UP_PAUSE 1000
#define LONG_AGO (INT64_MIN / 4)

millis backoff_after(millis backoff)
{
    return earliest(latest(2 * backoff, BACKOFF_MIN), BACKOFF_MAX);
}

static void lock(struct node_health *health)
{
    (void)pthread_mutex_lock(&health->lock);
}

static void unlock(struct node_health *health)
{
    (void)pthread_mutex_unlock(&health->lock);
}

static struct node_status new_status(const char *address)
{
    struct node_status status = {0};
    status.is_named = !endpoints_parse(address, &status.endpoints);
    return status;
}

bool node_health_init(struct node_health *health, const struct credentials *credentials,
                      struct error *err)
{
    *health = (struct node_health){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .roster = credentials->roster,
        .roster_hash = credentials->roster_entry->hash,
        .stall_paid_at = LONG_AGO,
    };
    FOR_EACH_NODE (i, health->roster.nodes)
        health->node[i] = new_status(health->roster.node[i].address);
    return trust_init(&health->trust, credentials, err);
}

void node_health_destroy(struct node_health *health)
{
    trust_free(&health->trust);
    (void)pthread_mutex_destroy(&health->lock);
}

struct node_snapshot node_health_snapshot(struct node_health *health, millis now)
{
    lock(health);
    struct node_snapshot snapshot = {.avoided = health->avoided,
                                     .answer_time = (millis)health->answer_time,
                                     .is_outage = health->is_outage,
                                     .stall_paid_at = health->stall_paid_at};
    if (health->accusations_left > 0) {
        health->accusations_left--;
        snapshot.accused = health->accused;
    }
    FOR_EACH_NODE (i, health->avoided) {
        if (now >= health->node[i].probe_at)
            snapshot.to_probe |= node_bit(i);
    }
    unlock(health);
    return snapshot;
}

node_set node_health_copy_roster(struct node_health *health, struct roster *copy, struct id *hash)
{
    node_set changed = 0;
    lock(health);
    if (id_compare_var(hash, &health->roster_hash) != 0) {
        changed = roster_difference(copy, &health->roster);
        *copy = health->roster;
        *hash = health->roster_hash;
    }
    unlock(health);
    return changed;
}

bool node_health_put_roster(struct node_health *health, struct buffer *out)
{
    lock(health);
    const struct entry *roster = health->trust.roster_entry;
    bool is_readable = roster->origin.signer == SIGNER_FIRST_ADMIN;
    put_blob(out, is_readable ? roster->encoded : NO_BYTES);
    unlock(health);
    return is_readable;
}

uint64_t node_health_put_exchange(struct node_health *health, bool with_roster, struct buffer *out)
{
    const struct trust *trust = &health->trust;
    lock(health);
    uint64_t version = chain_version(&trust->chain);
    put_policy_exchange(out, &trust->chain, version,
                        with_roster && !trust->is_roster_due ? trust->roster_entry->encoded
                                                             : NO_BYTES);
    unlock(health);
    return version;
}

/* A node that kept its address keeps what that resolved to, which matters inside a chroot. */
static void follow_trust(struct node_health *health)
{
    const struct trust *trust = &health->trust;
    if (id_compare_var(&health->roster_hash, &trust->roster_entry->hash) == 0)
        return;
    FOR_EACH_NODE (i, roster_difference(&health->roster, &trust->roster)) {
        health->avoided &= ~node_bit(i);
        health->accused &= ~node_bit(i);
        if (set_has(health->unexplained, i))
            health->unexplained = 0; /* the liar may be gone, and the others could be innocent */
        if (strcmp(health->roster.node[i].address, trust->roster.node[i].address) != 0)
            health->node[i] = new_status(trust->roster.node[i].address);
    }
    health->roster = trust->roster;
    health->roster_hash = trust->roster_entry->hash;
}

bool node_health_offer_roster(struct node_health *health, struct span offered, bool *is_foreign,
                              struct error *err)
{
    if (offered.len == 0)
        return true;
    lock(health);
    bool ok = trust_offer_roster(&health->trust, offered, is_foreign, err);
    follow_trust(health);
    unlock(health);
    return ok;
}

bool node_health_take_exchange(struct node_health *health, const struct policy_exchange *theirs,
                               uint64_t *version, struct error *err)
{
    lock(health);
    bool ok = trust_take_exchange(&health->trust, theirs, err);
    *version = chain_version(&health->trust.chain);
    follow_trust(health);
    unlock(health);
    return ok;
}

bool node_health_policy(struct node_health *health, struct id *hash)
{
    lock(health);
    *hash = *chain_hash(&health->trust.chain);
    bool is_settled = !health->trust.is_roster_due;
    unlock(health);
    return is_settled;
}

static bool has_endpoint(const struct endpoints *list, const union endpoint *endpoint)
{
    for (unsigned n = 0; n < list->count; n++) {
        if (endpoint_equal(&list->at[n], endpoint))
            return true;
    }
    return false;
}

/* They go last, since nothing vouches for them. A wrong one fails the handshake's pin. */
static void add_endpoints(struct node_health *health, unsigned node, const char *address,
                          const struct endpoints *more)
{
    struct endpoints *list = &health->node[node].endpoints;
    if (!health->node[node].is_named || strcmp(address, health->roster.node[node].address) != 0)
        return;
    for (unsigned n = 0; n < more->count && list->count < ENDPOINTS_MAX; n++) {
        if (!has_endpoint(list, &more->at[n]))
            list->at[list->count++] = more->at[n];
    }
}

/* A roster that cannot be taken is no loss, since the nodes offer theirs. */
static void consider_roster(struct node_health *health, const struct entry *roster)
{
    struct error ignored;
    bool is_foreign = false;
    if (id_compare_var(&roster->hash, &health->roster_hash) != 0 &&
        trust_offer_roster(&health->trust, roster->encoded, &is_foreign, &ignored))
        follow_trust(health);
}

void node_health_add_file(struct node_health *health, const struct key_file *file)
{
    const struct roster *roster = &file->credentials.roster;
    lock(health);
    consider_roster(health, file->credentials.roster_entry);
    FOR_EACH_NODE (i, roster->nodes) {
        struct endpoints known;
        if (health->node[i].is_named && endpoints_parse(file->known_addresses[i], &known))
            add_endpoints(health, i, roster->node[i].address, &known);
    }
    unlock(health);
}

/* The caller takes care that no two of these run at once. */
void node_health_absorb(struct node_health *health, struct node_health *other)
{
    lock(health);
    lock(other);
    consider_roster(health, other->trust.roster_entry);
    FOR_EACH_NODE (i, other->roster.nodes)
        add_endpoints(health, i, other->roster.node[i].address, &other->node[i].endpoints);
    unlock(other);
    unlock(health);
}

bool node_health_locate(struct node_health *health, unsigned node, struct endpoints *endpoints)
{
    lock(health);
    *endpoints = health->node[node].endpoints;
    bool is_named = health->node[node].is_named;
    unlock(health);
    return is_named;
}

bool node_health_claim_look_up(struct node_health *health, unsigned node, millis now)
{
    struct node_status *status = &health->node[node];
    lock(health);
    bool is_due = status->is_named && now >= status->look_up_after;
    if (is_due)
        status->look_up_after = now + LOOK_UP_PAUSE;
    unlock(health);
    return is_due;
}

bool node_health_note_look_up(struct node_health *health, unsigned node, const char *address,
                              const struct endpoints *found, millis now)
{
    struct node_status *status = &health->node[node];
    unsigned known = 0;
    lock(health);
    while (known < found->count && has_endpoint(&status->endpoints, &found->at[known]))
        known++;
    /* Without news the order stays, since the resolver's could put a silent address first again. */
    bool is_news = known < found->count && strcmp(address, health->roster.node[node].address) == 0;
    if (is_news) {
        status->endpoints = *found;
        for (; known > 0; known--)
            endpoints_rotate(&status->endpoints);
        status->probe_at = now;
    }
    unlock(health);
    return is_news;
}

void node_health_note_failure(struct node_health *health, unsigned node, bool unreachable,
                              millis now)
{
    struct node_status *status = &health->node[node];
    lock(health);
    if (now >= status->probe_at) {
        status->backoff = backoff_after(status->backoff);
        status->probe_at = now + status->backoff;
    }
    health->avoided |= node_bit(node);
    if (unreachable)
        endpoints_rotate(&status->endpoints);
    unlock(health);
}

/* The backoff stays until the node has helped: one that lies or lags passes probes too. */
void node_health_note_probe_passed(struct node_health *health, unsigned node)
{
    lock(health);
    health->avoided &= ~node_bit(node);
    unlock(health);
}

void node_health_note_result(struct node_health *health, node_set helped)
{
    lock(health);
    health->avoided &= ~helped;
    FOR_EACH_NODE (i, helped)
        health->node[i].backoff = 0;
    health->is_outage = false;
    unlock(health);
}

void node_health_note_outage(struct node_health *health, bool is_outage)
{
    lock(health);
    health->is_outage = is_outage;
    unlock(health);
}

void node_health_note_stall(struct node_health *health, millis paid_at)
{
    lock(health);
    health->stall_paid_at = latest(health->stall_paid_at, paid_at);
    unlock(health);
}

void node_health_accuse(struct node_health *health, node_set liars)
{
    lock(health);
    health->accused = liars;
    health->accusations_left = set_size(health->roster.nodes);
    unlock(health);
}

void node_health_note_signers(struct node_health *health, node_set wrong, node_set right)
{
    lock(health);
    if (wrong != 0)
        health->unexplained = wrong;
    node_set liar = blame_narrow(&health->unexplained, right) ? health->unexplained : 0;
    unlock(health);
    if (liar != 0)
        node_health_accuse(health, liar);
}

millis node_health_note_answer_time(struct node_health *health, millis time)
{
    lock(health);
    health->answer_time += ((double)time - health->answer_time) / (health->has_answers ? 8 : 1);
    health->has_answers = true;
    millis average = (millis)health->answer_time;
    unlock(health);
    return average;
}
