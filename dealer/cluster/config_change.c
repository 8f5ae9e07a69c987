#include "dealer/cluster/config_change.h"

#include "crypto/random.h"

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
    bool held = get_bool(&reply->body);
    (void)context;
    (void)node;
    return message_done(reply, err) &&
           (held || FAIL(err, ERROR_BUSY, "another admin command is running"));
}

static node_set set_locks(struct cluster *cluster, bool acquire)
{
    struct buffer body = {0};
    put_u8(&body, acquire);
    calls_send(&cluster->calls, ALL_NODES, MESSAGE_LOCK, &body);
    buffer_free(&body);
    return calls_collect(&cluster->calls, take_lock_reply, NULL, REPLY_PATIENCE);
}

/* Racing admins each let go and wait a random while, so that one of them gets a majority. */
static void back_off(struct cluster *cluster)
{
    uint8_t pause = 0;
    (void)set_locks(cluster, false);
    (void)poll(NULL, 0, random_bytes(&pause, sizeof(pause)) ? 1 + pause / 2 : 100);
}

/* Waiting helps against another admin's lock, but not against these. */
static node_set denying_nodes(const struct cluster *cluster, node_set nodes)
{
    node_set denying = 0;
    FOR_EACH_NODE (i, nodes) {
        if (cluster->calls.node[i].why.code == ERROR_DENIED)
            denying |= node_bit(i);
    }
    return denying;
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
        /* Even --unsafe waits its turn among the nodes that it can reach. */
        majority = majority > set_size(up) / 2 ? majority : set_size(up) / 2 + 1;
        bool hopeless = set_size(up & ~denying_nodes(cluster, up & ~locked)) < majority;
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

node_set change_offer(struct cluster *cluster, const struct entry *entry)
{
    struct buffer body = {0};
    put_blob(&body, entry->encoded);
    calls_send(&cluster->calls, ALL_NODES, MESSAGE_STORE, &body);
    buffer_free(&body);
    return calls_collect(&cluster->calls, NULL, NULL, REPLY_PATIENCE);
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
    struct entry *tombstone =
        tombstone_sign(subject, change_generation(cluster), &cluster->credentials.identity, err);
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
