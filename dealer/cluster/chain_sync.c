#include "dealer/cluster/chain_sync.h"

#include "protocol/policy_message.h"

#include <inttypes.h>
#include <stdlib.h>

#define CONNECT_PATIENCE 4000

static void offer_roster(struct cluster *cluster, unsigned node)
{
    struct buffer body = {0};
    put_blob(&body, cluster->credentials.roster_entry->encoded);
    cluster_send(cluster, node_bit(node), MESSAGE_ROSTER, &body);
}

/* With no roster, so that a node that knows this identity always answers with its own. */
static void offer_policy(struct cluster *cluster, unsigned node, uint64_t theirs)
{
    const struct chain *chain = &cluster->credentials.chain;
    struct buffer body = {0};
    cluster->exchange[node].told = chain_version(chain);
    put_policy_exchange(&body, chain, theirs, NO_BYTES);
    cluster_send(cluster, node_bit(node), MESSAGE_POLICY, &body);
}

void sync_greet(void *context, unsigned node)
{
    struct cluster *cluster = context;
    cluster->exchange[node].pushed = 0;
    if (!cluster->calls.node[node].link->speaks_v2) {
        offer_roster(cluster, node);
        return;
    }
    if (cluster->proposed.len > 0)
        calls_send(&cluster->calls, node_bit(node), MESSAGE_PROPOSE, &cluster->proposed);
    offer_policy(cluster, node, chain_version(&cluster->credentials.chain));
}

static bool upgrade_roster(struct cluster *cluster, struct span offered, struct error *err)
{
    struct credentials *own = &cluster->credentials;
    return roster_upgrade(&own->roster, &own->roster_entry, offered, &own->chain, NULL, err);
}

static bool fail_as_fork(struct error *err)
{
    return FAIL(err, ERROR_CONFLICT,
                "it has other policies than this file, so one side is forged; compare the hash "
                "from 'hermes-dealer policy show' with the other admins'");
}

/* Another node may have brought the same policy since it was asked for. */
static bool take_policy(struct cluster *cluster, unsigned node, struct span policy,
                        struct error *err)
{
    struct credentials *own = &cluster->credentials;
    if (policy.len == 0 || cluster->exchange[node].told != chain_version(&own->chain))
        return true;
    if (!credentials_take_policy(own, policy, err))
        return err->code == ERROR_CONFLICT ? fail_as_fork(err) : false;
    cluster->level = 0;
    return true;
}

/* The offer of a roster is what a node denies to an identity that it does not know. */
static bool settle_roster(struct cluster *cluster, unsigned node, struct span theirs,
                          struct error *err)
{
    cluster->level |= node_bit(node);
    if (!upgrade_roster(cluster, theirs, err))
        return false;
    if (!span_equal_var(theirs, cluster->credentials.roster_entry->encoded))
        offer_roster(cluster, node);
    return true;
}

/* Each further request follows a step forward on one side, so a liar cannot keep this going. */
static bool take_exchange(struct cluster *cluster, unsigned node, struct message *reply,
                          struct error *err)
{
    const struct chain *chain = &cluster->credentials.chain;
    struct policy_exchange theirs;
    get_policy_exchange(&reply->body, &theirs);
    if (!message_done(reply, err) || !take_policy(cluster, node, theirs.policy, err))
        return false;
    uint64_t version = theirs.head.version;
    if (chain_contradicts(chain, version, &theirs.head.hash))
        return fail_as_fork(err);
    if (version == chain_version(chain))
        return settle_roster(cluster, node, theirs.roster, err);
    bool can_push =
        version >= cluster->exchange[node].pushed && chain_policy(chain, version + 1) != NULL;
    if (!can_push && cluster->exchange[node].told == chain_version(chain))
        return FAIL(err, ERROR_CONFLICT,
                    "it stays at policy %" PRIu64 ", and this file has %" PRIu64, version,
                    chain_version(chain));
    if (can_push)
        cluster->exchange[node].pushed = version + 1;
    offer_policy(cluster, node, version);
    return true;
}

static bool take_reply(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct cluster *cluster = context;
    bool speaks_v2 = cluster->calls.node[node].link->speaks_v2;
    if (speaks_v2 && reply->type == MESSAGE_POLICY)
        return take_exchange(cluster, node, reply, err);
    if (speaks_v2 && reply->type == MESSAGE_PROPOSE)
        return message_done(reply, err);
    struct span roster = get_blob(&reply->body);
    if (!speaks_v2 && cluster->credentials.chain.newest != NULL)
        return FAIL(err, ERROR_VERSION, "it runs a release that cannot read policies");
    return message_done(reply, err) && upgrade_roster(cluster, roster, err);
}

node_set sync_collect(struct cluster *cluster)
{
    const struct chain *chain = &cluster->credentials.chain;
    uint64_t version = chain_version(chain);
    node_set granted = calls_collect(&cluster->calls, take_reply, cluster, CONNECT_PATIENCE);
    /* Some nodes may have finished before another showed a newer policy. */
    while (version != chain_version(chain)) {
        version = chain_version(chain);
        node_set behind = granted & cluster_up(cluster) & ~cluster->level;
        FOR_EACH_NODE (i, behind)
            sync_greet(cluster, i);
        granted = (granted & ~behind) |
                  calls_collect(&cluster->calls, take_reply, cluster, CONNECT_PATIENCE);
    }
    return granted;
}

void sync_again(struct cluster *cluster, node_set nodes)
{
    nodes &= cluster_up(cluster);
    FOR_EACH_NODE (i, nodes)
        sync_greet(cluster, i);
    node_set granted = sync_collect(cluster);
    FOR_EACH_NODE (i, nodes & ~granted)
        calls_hang_up(&cluster->calls, i);
}

static bool take_page(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct chain *chain = context;
    struct span page = get_blob(&reply->body);
    (void)node;
    return message_done(reply, err) &&
           (page.len == 0 ||
            manifest_take_page(&chain->manifest, &chain->newest->terms, page, NULL, err));
}

static void send_page(struct cluster *cluster, node_set nodes, const struct id *hash,
                      struct span page)
{
    struct buffer body = {0};
    put_id(&body, hash);
    put_blob(&body, page);
    cluster_send(cluster, nodes, MESSAGE_MANIFEST, &body);
}

/* All are asked at once, so that silent nodes cost one wait between them. */
void sync_fetch_manifest(struct cluster *cluster)
{
    struct chain *chain = &cluster->credentials.chain;
    if (chain_has_manifest(chain))
        return;
    for (unsigned i = 0; i < chain->newest->terms.page_count; i++) {
        if (chain->manifest.pages[i].len == 0)
            send_page(cluster, ALL_NODES, &chain->newest->terms.pages[i], NO_BYTES);
    }
    (void)calls_collect(&cluster->calls, take_page, chain, REPLY_PATIENCE);
}

static bool take_receipt(void *context, unsigned node, struct message *reply, struct error *err)
{
    (void)context;
    (void)node;
    (void)get_blob(&reply->body);
    return message_done(reply, err);
}

node_set sync_bring_manifest(struct cluster *cluster, const struct manifest *manifest,
                             const struct policy_terms *terms)
{
    node_set willing = cluster_up(cluster);
    for (unsigned i = 0; i < terms->page_count; i++) {
        if (manifest->pages[i].len == 0)
            continue;
        send_page(cluster, willing, &terms->pages[i], buffer_span(&manifest->pages[i]));
        willing = calls_collect(&cluster->calls, take_receipt, NULL, REPLY_PATIENCE);
    }
    return willing;
}
