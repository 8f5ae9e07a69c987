#include "dealer/cluster/config_change.h"

#include "crypto/random.h"
#include "protocol/admin_message.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* A little longer than a node keeps the lock of an admin who has gone silent. */
#define LOCK_PATIENCE 70000

unsigned change_majority(const struct cluster *cluster, const struct arguments *arguments)
{
    return has_flag(arguments, FLAG_UNSAFE) ? 1 : cluster_majority(cluster);
}

static bool take_lock_reply(void *context, unsigned node, struct message *reply, struct error *err)
{
    bool held = get_lock(&reply->body);
    (void)context;
    (void)node;
    return message_done(reply, err) &&
           (held || FAIL(err, ERROR_BUSY, "another admin command is running"));
}

static node_set set_locks(struct cluster *cluster, bool acquire)
{
    struct buffer body = {0};
    put_lock(&body, acquire);
    return cluster_ask(cluster, MESSAGE_LOCK, &body, take_lock_reply, NULL);
}

/* Competing admins each unlock and wait a random time, so that one of them gets a majority. */
static void back_off(struct cluster *cluster)
{
    uint8_t pause = 0;
    (void)set_locks(cluster, false);
    (void)poll(NULL, 0, random_bytes(&pause, sizeof(pause)) ? 1 + pause / 2 : 100);
}

bool change_begin(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    if (!cluster_connect(cluster, arguments->value[FLAG_NODE], err))
        return false;
    for (millis started = clock_monotonic();;) {
        uint64_t roster_generation = cluster_roster(cluster)->generation;
        node_set locked = set_locks(cluster, true);
        cluster_poll(cluster);
        node_set up = cluster_up(cluster);
        unsigned majority = change_majority(cluster, arguments);
        if (!cluster_require(cluster, up, majority, "a change", err))
            return false;
        if (cluster_roster(cluster)->generation != roster_generation)
            continue;
        /* Even --unsafe must lock a majority of the nodes that it can reach. */
        majority = majority > set_size(up) / 2 ? majority : set_size(up) / 2 + 1;
        /* Waiting helps against another admin's lock, but not against a denial. */
        bool hopeless = set_size(up & ~cluster_denying(cluster, up & ~locked)) < majority;
        if (set_size(locked & up) >= majority || hopeless ||
            clock_monotonic() - started >= LOCK_PATIENCE)
            return cluster_require(cluster, locked & up, majority, "a change", err);
        back_off(cluster);
    }
}

uint64_t change_generation(struct cluster *cluster)
{
    uint64_t *highest = &cluster->survey.highest_generation;
    uint64_t date = (uint64_t)latest(clock_date(), 0);
    *highest = *highest + 1 > date ? *highest + 1 : date;
    return *highest;
}

/* Every entry that changes a running cluster is signed by one of the next four functions. */
struct entry *change_sign_roster(struct cluster *cluster, const struct roster *roster,
                                 struct error *err)
{
    return roster_sign(roster, &cluster->credentials.identity, err);
}

struct entry *change_sign_key(struct cluster *cluster, const struct key_entry *key,
                              struct error *err)
{
    return key_entry_sign(key, &cluster->credentials.identity, err);
}

struct entry *change_sign_client(struct cluster *cluster, const struct client_entry *client,
                                 struct error *err)
{
    return client_entry_sign(client, &cluster->credentials.identity, err);
}

struct entry *change_sign_tombstone(struct cluster *cluster, const struct id *subject,
                                    struct buffer *body, struct error *err)
{
    return entry_sign(&cluster->credentials.identity, ENTRY_TOMBSTONE, subject,
                      change_generation(cluster), body, err);
}

node_set change_offer(struct cluster *cluster, const struct entry *entry)
{
    struct buffer body = {0};
    put_store_request(&body, entry->encoded);
    return cluster_ask(cluster, MESSAGE_STORE, &body, NULL, NULL);
}

bool change_store(struct cluster *cluster, const struct entry *entry, unsigned needed,
                  struct error *err)
{
    cluster->stored = change_offer(cluster, entry);
    return cluster_require(cluster, cluster->stored, needed, "storing the change", err);
}

bool store_tombstone(struct cluster *cluster, const struct id *subject, unsigned needed,
                     struct error *err)
{
    struct entry *tombstone = change_sign_tombstone(cluster, subject, &(struct buffer){0}, err);
    bool ok = tombstone != NULL && change_store(cluster, tombstone, needed, err);
    free(tombstone);
    return ok;
}

void change_print_absent(const struct cluster *cluster, node_set nodes)
{
    const struct roster *roster = cluster_roster(cluster);
    FOR_EACH_NODE (i, nodes & roster->nodes & ~cluster->stored)
        printf("Node %s will take the change from the others once it is well: %s.\n",
               roster->node[i].name, cluster->calls.node[i].why.text);
}
