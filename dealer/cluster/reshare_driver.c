#include "dealer/cluster/reshare_driver.h"

#include "dealer/cli/progress.h"
#include "node/epochs/reshare_leader.h"
#include "survey/reshare_progress.h"

#include <inttypes.h>

/* Between two replies. A leader makes three attempts at a key, each of up to 15 s. */
#define LEADER_PATIENCE 60000
/* A second leader gets around a bad first one. More would only repeat a real fault. */
#define FAILURES_MAX 2

struct asking {
    struct cluster *cluster;
    const struct table *errands;
    struct meter *meter;
    size_t unanswered;
};

void leaders_permit(struct cluster *cluster, const struct table *errands, bool unsafe)
{
    for (size_t at = 0; at < errands->count;) {
        struct buffer body = {0};
        put_u8(&body, unsafe);
        for (size_t n = 0; n < PASS_KEYS_MAX && at < errands->count; n++)
            put_id(&body, &((const struct errand *)errands->rows[at++])->key_id);
        calls_send(&cluster->calls, ALL_NODES, MESSAGE_PERMIT, &body);
        buffer_free(&body);
        (void)calls_collect(&cluster->calls, NULL, NULL, REPLY_PATIENCE);
    }
}

static void note_failure(struct errand *errand)
{
    errand->state = ++errand->failures < FAILURES_MAX ? ERRAND_OPEN : ERRAND_FAILED;
}

/* NULL, and the end of the errand, if the key has been deleted meanwhile. */
static const struct survey_item *key_of(const struct cluster *cluster, struct errand *errand)
{
    const struct survey_item *key = survey_key_by_id(&cluster->survey, &errand->key_id);
    if (key == NULL) {
        error_set(&errand->why, ERROR_REVOKED, "it has just been deleted");
        errand->state = ERRAND_FAILED;
    }
    return key;
}

static struct progress progress_now(const struct cluster *cluster, const struct survey_item *key,
                                    const struct epoch *goal)
{
    return progress_of(&cluster->survey, key, cluster_roster(cluster), cluster_up(cluster), goal);
}

/* Ends an errand that no leader could carry out, so that nothing is written for it. */
static void check_feasible(struct cluster *cluster, struct errand *errand)
{
    const struct survey_item *key = key_of(cluster, errand);
    if (key == NULL)
        return;
    struct progress progress = progress_now(cluster, key, &errand->before);
    if (set_size(progress.able) >= progress.quorum)
        return;
    errand->state = ERRAND_FAILED;
    if (set_size(progress.eligible) < progress.quorum) {
        error_set(&errand->why, ERROR_NO_SHARE,
                  "too few of its nodes are left in the roster; run 'hermes-dealer reshare %s "
                  "--from-key FILE'",
                  errand->name);
        return;
    }
    node_set missing = progress.eligible & ~progress.able;
    FOR_EACH_NODE (i, missing & cluster_up(cluster))
        error_set(&cluster->calls.node[i].why, ERROR_STORAGE,
                  "it cannot write its state directory");
    error_set(&errand->why, ERROR_UNREACHABLE, "it needs %u of its %u nodes and has %u",
              progress.quorum, set_size(progress.eligible), set_size(progress.able));
    cluster_explain(cluster, missing, &errand->why);
    error_append(&errand->why, "; bring them back, or use 'hermes-dealer node replace'");
}

static size_t count_in(const struct table *errands, enum errand_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < errands->count; i++)
        count += ((const struct errand *)errands->rows[i])->state == state;
    return count;
}

static void show_progress(struct meter *meter, const struct table *errands)
{
    if (!meter->is_shown) /* counting after every reply is quadratic in the keys */
        return;
    size_t waiting = count_in(errands, ERRAND_OPEN) + count_in(errands, ERRAND_ASKED);
    meter_show(meter, "Resharing keys", errands->count - waiting, errands->count);
}

static bool take_outcome(void *context, unsigned leader, struct message *reply, struct error *err)
{
    struct asking *asking = context;
    struct id key_id = get_id(&reply->body);
    struct errand *errand = table_find(asking->errands, &key_id);
    if (errand == NULL || errand->state != ERRAND_ASKED)
        return FAIL(err, ERROR_MALFORMED, "it answered for a key that it was not asked about");
    get_error(&reply->body, &errand->why);
    if (errand->why.code == ERROR_NONE)
        get_epoch(&reply->body, &errand->epoch);
    if (!message_done(reply, err))
        return false;

    if (errand->why.code == ERROR_NONE && epoch_compare(&errand->epoch, &errand->before) <= 0)
        error_set(&errand->why, ERROR_WRONG_ANSWER, "node %s led it to no new epoch; see its log",
                  cluster_roster(asking->cluster)->node[leader].name);
    if (errand->why.code == ERROR_NONE)
        errand->state = ERRAND_CLAIMED;
    else
        note_failure(errand);
    show_progress(asking->meter, asking->errands);
    if (--asking->unanswered > 0)
        calls_expect_another(&asking->cluster->calls, leader);
    return true;
}

/* Asks for the open errands from *at on, as many as one request takes. False if the leader quit. */
static bool ask_batch(struct cluster *cluster, const struct table *errands, unsigned leader,
                      size_t *at, struct meter *meter)
{
    struct asking asking = {cluster, errands, meter, 0};
    struct buffer body = {0};
    for (; *at < errands->count && asking.unanswered < PASS_KEYS_MAX; ++*at) {
        struct errand *errand = errands->rows[*at];
        if (errand->state == ERRAND_OPEN)
            check_feasible(cluster, errand);
        if (errand->state != ERRAND_OPEN)
            continue;
        errand->state = ERRAND_ASKED;
        put_id(&body, &errand->key_id);
        asking.unanswered++;
    }
    if (asking.unanswered > 0)
        calls_send(&cluster->calls, node_bit(leader), MESSAGE_RESHARE, &body);
    buffer_free(&body);
    (void)calls_collect(&cluster->calls, take_outcome, &asking, LEADER_PATIENCE);
    return asking.unanswered == 0;
}

/* A leader that refuses or is lost says nothing about the keys, so it costs them no attempt. */
static void ask(struct cluster *cluster, const struct table *errands, unsigned leader,
                struct meter *meter)
{
    size_t at = 0;
    while (at < errands->count && ask_batch(cluster, errands, leader, &at, meter))
        continue;
    for (size_t i = 0; i < errands->count; i++) {
        struct errand *errand = errands->rows[i];
        if (errand->state == ERRAND_ASKED)
            errand->state = ERRAND_OPEN;
        if (errand->state != ERRAND_OPEN ||
            (errand->failures > 0 && errand->why.code != ERROR_NONE))
            continue;
        error_set(&errand->why, ERROR_UNREACHABLE, "no node would lead");
        cluster_explain(cluster, node_bit(leader), &errand->why);
        error_append(&errand->why, "; see the nodes' logs, and try again");
    }
}

/* The nodes may have passed an epoch that the leader made up, so theirs is the one to report. */
static void finish(const struct cluster *cluster, const struct survey_item *key,
                   struct errand *errand)
{
    struct key_health health = cluster_key_health(cluster, key);
    if (health.confirmed && errand->epoch.number > health.highest_number)
        errand->epoch = *health.current;
    errand->state = ERRAND_DONE;
}

/*
 * Settles a claim if the survey, or the time that has passed, decides it. An honest leader has seen
 * a quorum hold the epoch before it answers, so a claim without one is not worth waiting for.
 */
static void judge(const struct cluster *cluster, struct errand *errand, millis waited)
{
    const struct survey_item *key = key_of(cluster, errand);
    if (key == NULL)
        return;
    struct progress progress = progress_now(cluster, key, &errand->epoch);
    char names[NAME_LIST_SIZE];
    errand->adopters = progress.adopters;
    if (set_size(progress.adopters) >= progress.quorum) {
        if (set_within(progress.able, progress.adopters) || waited >= STRAGGLER_PATIENCE)
            finish(cluster, key, errand);
    } else if (waited >= ADOPTION_PATIENCE || set_size(progress.possible) < progress.quorum ||
               set_size(progress.able | progress.adopters) < progress.quorum) {
        error_set(
            &errand->why, ERROR_TIMEOUT,
            "epoch %" PRIu64 " needs %u nodes and is not confirmed by %s; see their logs, "
            "and try again",
            errand->epoch.number, progress.quorum,
            roster_names(cluster_roster(cluster), progress.eligible & ~progress.adopters, names));
        note_failure(errand);
    }
}

static void confirm(struct cluster *cluster, const struct table *errands)
{
    for (millis started = clock_monotonic();; (void)cluster_pause(started, NEVER)) {
        millis waited = clock_monotonic() - started;
        node_set up = cluster_up(cluster);
        cluster_poll(cluster);
        /* A link may have closed during a long pass although its node is well. */
        if (!set_within(up, cluster_up(cluster))) {
            cluster_reconnect(cluster);
            cluster_poll(cluster);
        }
        for (size_t i = 0; i < errands->count; i++) {
            struct errand *errand = errands->rows[i];
            if (errand->state == ERRAND_CLAIMED)
                judge(cluster, errand, waited);
        }
        if (count_in(errands, ERRAND_CLAIMED) == 0)
            return;
    }
}

void leaders_reshare(struct cluster *cluster, const struct table *errands, bool quiet)
{
    struct meter meter = meter_begin(!quiet && errands->count > 1);
    for (size_t i = 0; i < errands->count; i++) {
        struct errand *errand = errands->rows[i];
        const struct survey_item *key = key_of(cluster, errand);
        const struct epoch *current = key != NULL ? cluster_key_health(cluster, key).current : NULL;
        if (current != NULL)
            errand->before = *current;
    }
    FOR_EACH_NODE (leader, cluster_up(cluster)) {
        if (count_in(errands, ERRAND_OPEN) == 0)
            break;
        show_progress(&meter, errands);
        ask(cluster, errands, leader, &meter);
        confirm(cluster, errands);
    }
    meter_end(&meter);
    for (size_t i = 0; i < errands->count; i++) {
        struct errand *errand = errands->rows[i];
        if (errand->state == ERRAND_OPEN)
            check_feasible(cluster, errand);
    }
}
