#include "dealer/backup/collect.h"

#include "dealer/backup/backup_file.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "protocol/epoch_claims.h"
#include "protocol/epoch_rules.h"

#include <stdio.h>
#include <stdlib.h>

/* How long to go on when no further key gets complete. A reshare or a heal takes far less. */
#define STALL_PATIENCE 5000
/* A node that answers page after page for longer than this is taken to be lying. */
#define ROUND_TIME_MAX 120000

struct wanted_key {
    struct id key_id;
    struct epoch epoch;
    struct record *record;
    node_set answered;
    node_set asked; /* these two are for the present round */
    node_set asked_for_record;
    bool was_asked;
};

/* The keys of a node's request that is under way. */
struct question {
    size_t count;
    size_t positions[BACKUP_ROWS_MAX];
};

struct collection {
    struct cluster *cluster;
    struct id policy;
    struct table keys;
    struct buffer *answers;
    node_set refusing;
    millis deadline;
    struct question question[NODE_SLOTS];
};

static unsigned quorum_of(const struct epoch *epoch)
{
    return rule_quorum(set_size(epoch->nodes), epoch->threshold);
}

static bool is_complete(const struct wanted_key *key)
{
    return key != NULL && key->record != NULL && set_size(key->answered) >= quorum_of(&key->epoch);
}

/*
 * The highest epoch that Q nodes hold, whether or not anyone says that it is adopted. One that is
 * not known to be signed comes last, since liars could have made it up.
 */
static const struct epoch *choose_epoch(const struct claims *claims)
{
    const struct epoch *best = NULL;
    bool best_is_signed = false;
    FOR_EACH_NODE (i, claims->up) {
        const struct peer_epochs *report = claims->reports[i];
        for (unsigned n = 0; report != NULL && n < report->count; n++) {
            const struct epoch *epoch = &report->held[n];
            if (set_size(claim_holders(claims, epoch)) < quorum_of(epoch))
                continue;
            bool is_signed = claim_is_confirmed(claims, epoch);
            if (best == NULL ||
                (is_signed != best_is_signed ? is_signed : epoch_compare(epoch, best) > 0)) {
                best = epoch;
                best_is_signed = is_signed;
            }
        }
    }
    return best;
}

/* At first one holder sends the record, and they take turns. After a failure they all do. */
static void plan_key(struct collection *collection, const struct survey_item *item,
                     struct wanted_key *key)
{
    const struct cluster *cluster = collection->cluster;
    const struct claims claims = {&item->key, cluster_roster(cluster), item->reports,
                                  .up = cluster_up(cluster) & ~collection->refusing};
    const struct epoch *epoch = choose_epoch(&claims);
    if (epoch == NULL)
        return;
    if (!key->was_asked || !epoch_equal(epoch, &key->epoch)) {
        record_release(key->record);
        *key = (struct wanted_key){item->subject, *epoch, .was_asked = key->was_asked};
    }
    node_set holders = claim_holders(&claims, epoch);
    node_set passed_over = set_lowest(holders, epoch->id.bytes[0] % set_size(holders));
    key->asked_for_record = key->was_asked ? holders : set_lowest(holders & ~passed_over, 1);
    key->asked = key->record == NULL ? holders : holders & ~key->answered;
    key->was_asked = true;
}

static bool plan_round(struct collection *collection, struct error *err)
{
    const struct survey_item *item = NULL;
    for (size_t i = 0; i < collection->keys.count; i++)
        ((struct wanted_key *)collection->keys.rows[i])->asked = 0;
    for (size_t at = 0; (item = survey_next(&collection->cluster->survey, ENTRY_KEY, &at));) {
        struct wanted_key *key = table_find_or_add(&collection->keys, &item->subject, sizeof(*key));
        if (key == NULL)
            return FAIL_MEMORY(err);
        if (!is_complete(key))
            plan_key(collection, item, key);
    }
    return true;
}

static void ask_from(struct collection *collection, unsigned node, size_t position)
{
    struct question *question = &collection->question[node];
    struct buffer body = {0};
    put_id(&body, &collection->policy);
    question->count = 0;
    for (; position < collection->keys.count && question->count < BACKUP_ROWS_MAX; position++) {
        const struct wanted_key *key = collection->keys.rows[position];
        if (!set_has(key->asked, node))
            continue;
        bool wants_record = key->record == NULL && set_has(key->asked_for_record, node);
        put_backup_row(&body, &(struct backup_row){key->key_id, key->epoch.id, wants_record});
        question->positions[question->count++] = position;
    }
    cluster_send(collection->cluster, question->count > 0 ? node_bit(node) : 0, MESSAGE_BACKUP,
                 &body);
}

static bool take_records(struct collection *collection, struct span records, struct error *err)
{
    for (struct reader in = reader_of(records); reader_has_more(&in);) {
        struct record *record =
            record_verify(get_blob(&in), &collection->cluster->credentials.chain, err);
        if (record == NULL)
            return false;
        struct wanted_key *key = table_find(&collection->keys, &record->key.id);
        bool is_wanted = key != NULL && key->was_asked && epoch_equal(&record->epoch, &key->epoch);
        if (is_wanted && key->record == NULL)
            key->record = record_retain(record);
        record_release(record);
        if (!is_wanted)
            return FAIL(err, ERROR_WRONG_ANSWER, "it sent the record of another epoch");
    }
    return true;
}

/* The answer's epochs must be among those asked for, and in their order. */
static bool take_answer(struct collection *collection, unsigned node,
                        const struct backup_reply *page, struct error *err)
{
    struct backup_answer answer;
    struct wanted_key *covered[BACKUP_ROWS_MAX];
    size_t count = 0;
    if (!backup_answer_decode(&answer, page->answer, collection->cluster->credentials.chain.newest))
        return FAIL(err, ERROR_MALFORMED, "its answer is malformed");
    for (size_t row = 0; row < page->rows_taken && count * ID_LEN < answer.epoch_ids.len; row++) {
        struct wanted_key *key = collection->keys.rows[collection->question[node].positions[row]];
        if (span_equal_var(SPAN_OF(key->epoch.id.bytes),
                           (struct span){answer.epoch_ids.data + count * ID_LEN, ID_LEN}))
            covered[count++] = key;
    }
    if (count * ID_LEN != answer.epoch_ids.len)
        return FAIL(err, ERROR_WRONG_ANSWER, "it answered for an epoch that was not asked for");
    for (size_t i = 0; i < count; i++)
        covered[i]->answered |= node_bit(node);
    put_u8(collection->answers, node);
    put_blob(collection->answers, page->answer);
    return true;
}

static bool take_page(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct collection *collection = context;
    const struct question *question = &collection->question[node];
    struct backup_reply page;
    get_backup_reply(&reply->body, &page);
    reader_require(&reply->body, page.rows_taken >= 1 && page.rows_taken <= question->count);
    if (!message_done(reply, err) || !take_records(collection, page.records, err) ||
        (page.answer.len > 0 && !take_answer(collection, node, &page, err)))
        return false;
    if (clock_monotonic() >= collection->deadline)
        return FAIL(err, ERROR_TIMEOUT, "its answers do not end");
    ask_from(collection, node, question->positions[page.rows_taken - 1] + 1);
    return true;
}

static void ask_round(struct collection *collection)
{
    struct cluster *cluster = collection->cluster;
    node_set asked = 0;
    collection->deadline = clock_monotonic() + ROUND_TIME_MAX;
    FOR_EACH_NODE (i, cluster_up(cluster)) {
        ask_from(collection, i, 0);
        asked |= collection->question[i].count > 0 ? node_bit(i) : 0;
    }
    node_set granted = calls_collect(&cluster->calls, take_page, collection, REPLY_PATIENCE);
    /* A conflict may only mean that a new policy is on its way. */
    FOR_EACH_NODE (i, asked & ~granted)
        collection->refusing |= cluster->calls.node[i].why.code != ERROR_CONFLICT ? node_bit(i) : 0;
}

static size_t count_missing(const struct collection *collection, const struct survey_item **first)
{
    size_t count = 0;
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(&collection->cluster->survey, ENTRY_KEY, &at));) {
        if (!is_complete(table_find(&collection->keys, &item->subject)) && count++ == 0)
            *first = item;
    }
    return count;
}

/* Returns whether enough nodes are left for another round to help. */
static bool explain(struct collection *collection, const struct survey_item *item, size_t missing,
                    struct error *err)
{
    struct cluster *cluster = collection->cluster;
    const struct wanted_key *key = table_find(&collection->keys, &item->subject);
    struct key_health health = cluster_key_health(cluster, item);
    node_set usable = cluster_up(cluster) & ~collection->refusing;
    node_set have = key->was_asked ? key->answered : health.holders & usable;
    unsigned needed = health.current != NULL ? quorum_of(health.current) : item->key.threshold;
    error_set(err, ERROR_NO_SHARE, "key %s needs answers from %u holders of one epoch, and has %u",
              item->key.name, needed, set_size(have));
    if (missing > 1)
        error_append(err, " (%zu keys are incomplete)", missing);
    FOR_EACH_NODE (i, usable & ~have) {
        if (cluster->calls.node[i].why.code != ERROR_CONFLICT)
            error_set(&cluster->calls.node[i].why, ERROR_NO_SHARE, "it does not hold that epoch");
    }
    cluster_explain(cluster, ~have, err);
    error_append(err, "; no backup was written; mend what 'hermes-dealer status' shows");
    return set_size(usable) >= needed;
}

static void forget_answers(struct collection *collection)
{
    for (size_t i = 0; i < collection->keys.count; i++) {
        struct wanted_key *key = collection->keys.rows[i];
        record_release(key->record);
        free(key);
    }
    table_free(&collection->keys);
}

/* Answers are bound to one policy, so a new one starts the backup again. */
static bool follow_policy(struct collection *collection, struct error *err)
{
    const struct chain *chain = &collection->cluster->credentials.chain;
    if (chain->newest == NULL || !chain->newest->terms.backups)
        return FAIL(err, ERROR_DENIED,
                    "backups are off; turn them on with 'hermes-dealer policy set --backups on'");
    if (!id_equal(&collection->policy, chain_hash(chain))) {
        forget_answers(collection);
        buffer_free(collection->answers);
        collection->policy = *chain_hash(chain);
    }
    return true;
}

static bool run_rounds(struct collection *collection, struct error *err)
{
    size_t fewest = SIZE_MAX;
    for (millis progressed_at = 0;; cluster_poll(collection->cluster)) {
        const struct survey_item *first = NULL;
        if (!follow_policy(collection, err) || !plan_round(collection, err))
            return false;
        ask_round(collection);
        size_t missing = count_missing(collection, &first);
        if (first == NULL)
            return true;
        if (missing < fewest) {
            fewest = missing;
            progressed_at = clock_monotonic();
        }
        struct error why;
        if (!explain(collection, first, missing, &why) ||
            !cluster_pause(progressed_at,
                           calls_patience(&collection->cluster->calls, STALL_PATIENCE, 12))) {
            *err = why;
            return false;
        }
    }
}

bool collect_shares(struct cluster *cluster, struct buffer *records, struct buffer *answers,
                    struct error *err)
{
    struct collection collection = {.cluster = cluster, .answers = answers};
    bool ok = run_rounds(&collection, err);
    const struct survey_item *item = NULL;
    for (size_t at = 0; ok && (item = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        const struct wanted_key *key = table_find(&collection.keys, &item->subject);
        put_blob(records, buffer_span(&key->record->encoded));
    }
    forget_answers(&collection);
    return ok && ((!records->failed && !answers->failed) || FAIL_MEMORY(err));
}
