#include "combiner/node_health.h"

#include "protocol/node_choice.h"

#include <string.h>

#define BACKOFF_MIN 250
#define BACKOFF_MAX 8000
#define RESOLVE_PAUSE_MIN 1000
/* A look-up blocks the host, so look-ups get at most one part in this many of its time. */
#define RESOLVE_PAUSE_FACTOR 100

static void lock(struct node_health *health)
{
    (void)pthread_mutex_lock(&health->lock);
}

static void unlock(struct node_health *health)
{
    (void)pthread_mutex_unlock(&health->lock);
}

bool node_health_init(struct node_health *health, const struct credentials *credentials,
                      struct error *err)
{
    *health = (struct node_health){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .roster = credentials->roster,
        .roster_hash = credentials->roster_entry->hash,
        .timed_out_at = NEVER,
    };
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
                                     .timed_out_at = health->timed_out_at};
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
    FOR_EACH_NODE (i, roster_difference(&health->roster, &trust->roster)) {
        health->avoided &= ~node_bit(i);
        if (strcmp(health->roster.node[i].address, trust->roster.node[i].address) != 0)
            health->node[i] = (struct node_status){0};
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

bool node_health_locate(struct node_health *health, unsigned node, millis now,
                        struct endpoints *endpoints)
{
    struct node_status *status = &health->node[node];
    lock(health);
    bool is_due = now >= status->resolve_at;
    if (is_due && status->endpoints.count > 0)
        status->resolve_at = NEVER; /* other threads use the old addresses meanwhile */
    *endpoints = status->endpoints;
    unlock(health);
    return !is_due;
}

void node_health_note_look_up(struct node_health *health, unsigned node, const char *address,
                              struct endpoints *endpoints, millis duration, millis now)
{
    struct node_status *status = &health->node[node];
    lock(health);
    if (endpoints->count == 0)
        *endpoints = status->endpoints;
    /* A look-up lists the addresses in its own order, which would put a silent one first again. */
    for (unsigned turns = endpoints->count;
         turns > 0 && !endpoint_equal(&endpoints->at[0], &status->endpoints.at[0]); turns--)
        endpoints_rotate(endpoints);
    if (strcmp(address, health->roster.node[node].address) == 0) {
        status->endpoints = *endpoints;
        status->resolve_at = NEVER;
        status->resolve_pause_ends =
            now + latest(RESOLVE_PAUSE_MIN, duration * RESOLVE_PAUSE_FACTOR);
    }
    unlock(health);
}

void node_health_note_failure(struct node_health *health, unsigned node, bool unreachable,
                              millis now)
{
    struct node_status *status = &health->node[node];
    lock(health);
    if (now >= status->probe_at) {
        status->backoff = earliest(latest(2 * status->backoff, BACKOFF_MIN), BACKOFF_MAX);
        status->probe_at = now + status->backoff;
    }
    health->avoided |= node_bit(node);
    if (unreachable) {
        status->resolve_at = status->resolve_pause_ends;
        endpoints_rotate(&status->endpoints);
    }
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
    health->timed_out_at = NEVER;
    unlock(health);
}

void node_health_note_no_result(struct node_health *health, bool timed_out, millis now)
{
    lock(health);
    health->timed_out_at = timed_out ? now : NEVER;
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

void node_health_note_answer_time(struct node_health *health, millis time)
{
    lock(health);
    health->answer_time += ((double)time - health->answer_time) / 8;
    unlock(health);
}
