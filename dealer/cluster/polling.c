#include "dealer/cluster/polling.h"

#include "dealer/cluster/chain_sync.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/lookup.h"
#include "dealer/cluster/records.h"

#include <poll.h>

/* A node that sends page after page for longer than this is taken to be lying. */
#define POLL_TIME_MAX 20000
/* A full config has over 100 pages, each a round trip. A liar cannot add verified entries. */
#define POLL_TIME_PER_ENTRY 10
#define ADOPTION_PATIENCE 15000
#define STRAGGLER_PATIENCE 2000

struct polling_state {
    struct cluster *cluster;
    millis started;
};

static bool is_overdue(const struct cluster *cluster, millis started)
{
    return clock_monotonic() - started >=
           POLL_TIME_MAX + POLL_TIME_PER_ENTRY * (millis)cluster->survey.items.count;
}

static void ask_for_page(struct cluster *cluster, unsigned node)
{
    struct buffer body = {0};
    put_cursor(&body, &cluster->survey.node[node].cursor);
    cluster_send(cluster, node_bit(node), MESSAGE_POLL, &body);
}

static bool take_page(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct polling_state *state = context;
    if (!survey_take_page(&state->cluster->survey, node, &reply->body, err))
        return false;
    if (!state->cluster->survey.node[node].more)
        return true;
    if (is_overdue(state->cluster, state->started))
        return FAIL(err, ERROR_TIMEOUT, "its report does not end");
    ask_for_page(state->cluster, node);
    return true;
}

static void read_all_pages(struct cluster *cluster, struct polling_state *state)
{
    FOR_EACH_NODE (i, cluster_up(cluster))
        ask_for_page(cluster, i);
    node_set answered = calls_collect(&cluster->calls, take_page, state, REPLY_PATIENCE);
    FOR_EACH_NODE (i, cluster_up(cluster) & ~answered)
        calls_hang_up(&cluster->calls, i);
}

/* What was valid under one policy says nothing under the next. */
static void prepare_survey(struct cluster *cluster)
{
    uint64_t version = chain_version(&cluster->credentials.chain);
    bool had_manifest = chain_has_manifest(&cluster->credentials.chain);
    sync_fetch_manifest(cluster);
    if (version != cluster->surveyed_version ||
        had_manifest != chain_has_manifest(&cluster->credentials.chain))
        survey_free(&cluster->survey);
    cluster->surveyed_version = version;
}

/* Returns the nodes whose reports were of another policy, and must be read again. */
static node_set follow_notices(struct cluster *cluster, millis started)
{
    node_set elsewhere = cluster->survey.elsewhere & cluster_up(cluster);
    FOR_EACH_NODE (i, elsewhere) {
        survey_forget(&cluster->survey, i);
        if (!is_overdue(cluster, started))
            continue;
        error_set(&cluster->calls.node[i].why, ERROR_CONFLICT, "it keeps reporting another policy");
        calls_hang_up(&cluster->calls, i);
    }
    if (elsewhere != 0)
        sync_again(cluster, ALL_NODES);
    return elsewhere;
}

static bool upgrade_roster(struct cluster *cluster, struct span offered, struct error *err)
{
    struct credentials *own = &cluster->credentials;
    return roster_upgrade(&own->roster, &own->roster_entry, offered, &own->chain, NULL, err);
}

static void poll_nodes(struct cluster *cluster)
{
    static const struct id roster_subject;
    struct polling_state state = {cluster, clock_monotonic()};
    for (bool has_changed = true; has_changed;) {
        prepare_survey(cluster);
        if (!lookup_focus(cluster))
            read_all_pages(cluster, &state);

        struct error ignored;
        struct roster before = *cluster_roster(cluster);
        const struct survey_item *roster = table_find(&cluster->survey.items, &roster_subject);
        if (roster != NULL)
            (void)upgrade_roster(cluster, roster->entry->encoded, &ignored);
        node_set elsewhere = follow_notices(cluster, state.started);
        has_changed = cluster_follow_roster(cluster, &before) || elsewhere != 0;
    }
}

/* Until its last deal is adopted, a key signs under an older entry, kept only in a record. */
static void fetch_entries_in_use(struct cluster *cluster)
{
    millis deadline = clock_monotonic() + POLL_TIME_MAX;
    const struct survey_item *key = NULL;
    for (size_t at = 0; clock_monotonic() < deadline &&
                        (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        const struct epoch last_deal = {.key_generation = key->key.generation};
        if (key_adopters(key, cluster_up(cluster), &last_deal) == 0)
            records_fetch_earlier_deals(cluster, key);
    }
}

void cluster_poll(struct cluster *cluster)
{
    poll_nodes(cluster);
    if (cluster->credentials.role != ROLE_CRON)
        fetch_entries_in_use(cluster);
}

bool cluster_survey(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    if (!cluster_connect(cluster, arguments->value[FLAG_NODE], err))
        return false;
    cluster_poll(cluster);
    return cluster_require_any(cluster, err);
}

millis cluster_adoption_patience(const struct cluster *cluster)
{
    return calls_patience(&cluster->calls, ADOPTION_PATIENCE, 8);
}

millis cluster_straggler_patience(const struct cluster *cluster)
{
    return calls_patience(&cluster->calls, STRAGGLER_PATIENCE, 8);
}

bool cluster_pause(millis started, millis patience)
{
    millis waited = clock_monotonic() - started;
    if (waited >= patience)
        return false;
    (void)poll(NULL, 0, (int)earliest(1 + waited / 4, 200));
    return true;
}
