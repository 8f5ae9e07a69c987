#include "dealer/cluster/lookup.h"

#include <stdlib.h>

/* A name leads to a key, that to a client, and that to its revocation. The rest is for changes. */
#define LOOKUP_ROUNDS_MAX 6

static bool add_topic(struct cluster *cluster, const struct id *topic)
{
    return cluster->topics.count < LOOKUP_TOPICS_MAX &&
           table_find_or_add(&cluster->topics, topic, sizeof(*topic)) != NULL;
}

static bool add_name(struct cluster *cluster, const struct id *key_id, const char *name)
{
    struct id topic;
    return topic_of_name(key_id, name, &topic) && add_topic(cluster, &topic);
}

static bool add_first_topics(struct cluster *cluster)
{
    static const struct id roster_subject;
    bool ok = add_topic(cluster, &roster_subject);
    for (size_t i = 0; ok && i < cluster->focus.key_count; i++)
        ok = add_name(cluster, NULL, cluster->focus.keys[i]);
    return ok;
}

/* A tombstone has no name, so what a lagging node reports must be asked of all by its subject. */
static bool follow_entry(struct cluster *cluster, const struct entry *entry)
{
    struct entry_naming naming;
    struct error ignored;
    struct id successor;
    if (!entry_naming_of(entry, &naming, &ignored))
        return false;
    if (id_is_zero(&naming.topic) || table_find(&cluster->topics, &naming.topic) == NULL)
        return true;
    if (!add_topic(cluster, &entry->subject))
        return false;
    if (entry->kind == ENTRY_KEY && cluster->focus.client != NULL)
        return add_name(cluster, &entry->subject, cluster->focus.client);
    return !naming.is_of_client || entry->origin.signer != SIGNER_FIRST_ADMIN ||
           (client_subject(&naming.key_id, &entry->subject, &successor) &&
            add_topic(cluster, &successor));
}

/* One entry's topic may make another one matter, whichever comes first in the table. */
static bool follow_entries(struct cluster *cluster)
{
    const struct table *items = &cluster->survey.items;
    for (size_t before = 0; before != cluster->topics.count;) {
        before = cluster->topics.count;
        for (size_t i = 0; i < items->count; i++) {
            if (!follow_entry(cluster, ((const struct survey_item *)items->rows[i])->entry))
                return false;
        }
    }
    return true;
}

static bool take_answer(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct survey *survey = context;
    return survey_take_lookup(survey, node, &reply->body, err) &&
           (!survey->node[node].more || FAIL(err, ERROR_BUSY, "its answer is longer than a page"));
}

static bool ask_nodes(struct cluster *cluster)
{
    struct buffer topics = {0};
    struct buffer body = {0};
    FOR_EACH_NODE (i, cluster_up(cluster)) {
        if (!cluster->calls.node[i].link->speaks_v2)
            return false;
    }
    for (size_t i = 0; i < cluster->topics.count; i++)
        put_id(&topics, cluster->topics.rows[i]);
    put_nested(&body, &topics);
    node_set answered = cluster_ask(cluster, MESSAGE_LOOKUP, &body, take_answer, &cluster->survey);
    return set_within(cluster_up(cluster), answered);
}

/* Totals are not signed, so they can only show that there is room. A refusal takes the entries. */
static bool has_room(const struct cluster *cluster)
{
    const struct policy_issuer *issuer = cluster_issuer(cluster);
    size_t keys = survey_count(&cluster->survey, ENTRY_KEY);
    if (cluster->focus.adds_key &&
        (keys >= CLUSTER_KEYS_MAX || (issuer != NULL && keys >= issuer->keys_max)))
        return false;
    return !cluster->focus.adds_client ||
           survey_count(&cluster->survey, ENTRY_CLIENT) < CLUSTER_CLIENTS_MAX;
}

static bool ask_until_complete(struct cluster *cluster)
{
    for (unsigned round = 0; round < LOOKUP_ROUNDS_MAX; round++) {
        size_t asked = cluster->topics.count;
        if (!ask_nodes(cluster) || !follow_entries(cluster))
            return false;
        if (cluster->topics.count == asked)
            return true;
    }
    return false;
}

bool lookup_focus(struct cluster *cluster)
{
    if (cluster->focus.key_count == 0)
        return false;
    cluster->survey.is_partial = true;
    if (add_first_topics(cluster) && ask_until_complete(cluster) && has_room(cluster))
        return true;
    cluster->focus = (struct focus){0};
    cluster->survey.is_partial = false;
    FOR_EACH_NODE (i, ALL_NODES)
        survey_forget(&cluster->survey, i);
    return false;
}

void lookup_forget(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->topics.count; i++)
        free(cluster->topics.rows[i]);
    table_free(&cluster->topics);
}
