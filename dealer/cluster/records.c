#include "dealer/cluster/records.h"

#include "protocol/admin_message.h"

#define FETCHES_AT_ONCE 128

struct record_request {
    struct cluster *cluster;
    const struct id *key_id;
    const struct epoch *epoch;
};

static bool is_wanted(const struct record_request *request, const struct record *record)
{
    return record != NULL && id_equal(&record->key.id, request->key_id) &&
           epoch_equal(&record->epoch, request->epoch);
}

static bool take_record(void *context, unsigned node, struct message *reply, struct error *err)
{
    const struct record_request *request = context;
    struct cluster *cluster = request->cluster;
    struct span encoded = get_blob(&reply->body);
    (void)node;
    if (!message_done(reply, err))
        return false;
    if (encoded.len == 0 || table_find(&cluster->records, &request->epoch->id) != NULL)
        return true;
    struct record *record = record_verify(encoded, &cluster->credentials.chain, err);
    bool ok = record != NULL &&
              (is_wanted(request, record) ||
               FAIL(err, ERROR_WRONG_ANSWER, "it sent the record of another epoch")) &&
              (table_insert(&cluster->records, record) || FAIL_MEMORY(err));
    if (!ok)
        record_release(record);
    return ok;
}

/* The cluster owns the result. NULL if no node shows a record that fits the epoch. */
static const struct record *fetch_record(struct cluster *cluster, const struct survey_item *key,
                                         const struct epoch *epoch)
{
    struct record_request request = {cluster, &key->subject, epoch};
    if (table_find(&cluster->records, &epoch->id) == NULL) {
        struct buffer body = {0};
        put_fetch_request(&body, &(struct fetch_request){key->subject, epoch->id});
        (void)cluster_ask(cluster, MESSAGE_FETCH, &body, take_record, &request);
    }
    const struct record *record = table_find(&cluster->records, &epoch->id);
    return is_wanted(&request, record) ? record : NULL;
}

/* The record of what the node has adopted, if that is of a deal with another mode or threshold. */
static const struct record *fetch_earlier_deal(struct cluster *cluster,
                                               const struct survey_item *key, unsigned node)
{
    const struct peer_epochs *report = key->reports[node];
    if (report == NULL || !report->has_adopted)
        return NULL;
    const struct epoch *epoch = &report->adopted;
    bool differs = epoch->scheme != key->key.scheme || epoch->threshold != key->key.threshold;
    return differs && epoch->key_generation < key->key.generation
               ? fetch_record(cluster, key, epoch)
               : NULL;
}

void records_fetch_earlier_deals(struct cluster *cluster, const struct survey_item *key)
{
    FOR_EACH_NODE (i, cluster_up(cluster))
        (void)fetch_earlier_deal(cluster, key, i);
}

unsigned records_lowest_threshold(struct cluster *cluster, const struct survey_item *key)
{
    unsigned lowest = key->key.threshold;
    FOR_EACH_NODE (i, cluster_up(cluster)) {
        const struct record *record = fetch_earlier_deal(cluster, key, i);
        if (record != NULL && record->key.threshold < lowest)
            lowest = record->key.threshold;
    }
    return lowest;
}

bool records_find_roster(struct cluster *cluster, const struct survey_item *key,
                         const struct epoch *epoch, struct roster *roster)
{
    if (epoch->roster_generation == cluster_roster(cluster)->generation) {
        *roster = *cluster_roster(cluster);
        return true;
    }
    /* Most keys share a roster, so one fetch serves them all. */
    const struct record *record = NULL;
    for (size_t i = 0; record == NULL && i < cluster->records.count; i++) {
        const struct record *known = cluster->records.rows[i];
        record = known->epoch.roster_generation == epoch->roster_generation ? known : NULL;
    }
    if (record == NULL)
        record = fetch_record(cluster, key, epoch);
    struct error ignored;
    return record != NULL && roster_decode(roster, record->fields.roster_entry, &ignored);
}

/* The replies need not be matched to the requests, since a record's hash is its epoch's id. */
static bool take_any_record(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct cluster *cluster = context;
    struct span encoded = get_blob(&reply->body);
    (void)node;
    if (!message_done(reply, err))
        return false;
    struct record *record =
        encoded.len > 0 ? record_verify(encoded, &cluster->credentials.chain, err) : NULL;
    if (record == NULL || table_find(&cluster->records, &record->epoch.id) != NULL ||
        !table_insert(&cluster->records, record))
        record_release(record);
    return true;
}

static void fetch_held_by(struct cluster *cluster, unsigned node)
{
    size_t asked = 0;
    const struct survey_item *key = NULL;
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        const struct peer_epochs *report = key->reports[node];
        for (unsigned i = 0; report != NULL && i < report->count; i++) {
            struct buffer body = {0};
            if (table_find(&cluster->records, &report->held[i].id) != NULL)
                continue;
            put_fetch_request(&body, &(struct fetch_request){key->subject, report->held[i].id});
            cluster_send(cluster, node_bit(node), MESSAGE_FETCH, &body);
            if (++asked % FETCHES_AT_ONCE == 0)
                (void)calls_collect(&cluster->calls, take_any_record, cluster, REPLY_PATIENCE);
        }
    }
    (void)calls_collect(&cluster->calls, take_any_record, cluster, REPLY_PATIENCE);
}

/* One node at a time, since the first usually has all that the others hold. */
void records_fetch_held(struct cluster *cluster)
{
    FOR_EACH_NODE (i, cluster_up(cluster))
        fetch_held_by(cluster, i);
}

/* A claim counts only with its record, or one liar could use up the generations. */
uint64_t records_roster_generation(struct cluster *cluster)
{
    uint64_t highest = cluster_roster(cluster)->generation;
    node_set credible = cluster_up(cluster);
    const struct survey_item *key = NULL;
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        FOR_EACH_NODE (node, credible) {
            const struct peer_epochs *report = key->reports[node];
            for (unsigned i = 0; report != NULL && i < report->count; i++) {
                const struct epoch *epoch = &report->held[i];
                if (epoch->roster_generation <= highest || !set_has(credible, node))
                    continue;
                if (fetch_record(cluster, key, epoch) != NULL)
                    highest = epoch->roster_generation;
                else
                    credible &= ~node_bit(node);
            }
        }
    }
    return highest;
}

void records_free(struct table *records)
{
    for (size_t i = 0; i < records->count; i++)
        record_release(records->rows[i]);
    table_free(records);
}
