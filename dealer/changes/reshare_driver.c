#include "dealer/changes/reshare_driver.h"

#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "protocol/admin_message.h"
#include "protocol/deal_advice.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The longest wait for a leader's next reply. It makes three attempts at a key, of 15 s and
 * 20 round trips each. */
#define LEADER_PATIENCE 60000
/* A second leader is tried in case the first is faulty. If both fail, the fault is elsewhere. */
#define FAILURES_MAX 2

/* A line on standard error, redrawn in place. Only a terminal gets it. */
struct progress_bar {
    bool is_shown;
    int width; /* of the longest line so far */
};

struct leader_request {
    struct cluster *cluster;
    const struct table *jobs;
    struct progress_bar *bar;
    size_t unanswered;
};

void reshare_permit(struct cluster *cluster, const struct table *jobs, bool unsafe)
{
    for (size_t at = 0; at < jobs->count;) {
        struct buffer body = {0};
        put_permit_request(&body, &(struct permit_request){.waives_witnesses = unsafe});
        for (size_t n = 0; n < PASS_KEYS_MAX && at < jobs->count; n++)
            put_id(&body, &((const struct reshare_job *)jobs->rows[at++])->key_id);
        (void)cluster_ask(cluster, MESSAGE_PERMIT, &body, NULL, NULL);
    }
}

static void note_failure(struct reshare_job *job)
{
    job->state = ++job->failures < FAILURES_MAX ? JOB_OPEN : JOB_FAILED;
}

/* Returns NULL, and fails the job, if the key has been deleted meanwhile. */
static const struct survey_item *key_of(const struct cluster *cluster, struct reshare_job *job)
{
    const struct survey_item *key = survey_key_by_id(&cluster->survey, &job->key_id);
    if (key == NULL) {
        error_set(&job->why, ERROR_REVOKED, "it has just been deleted");
        job->state = JOB_FAILED;
    }
    return key;
}

static struct reshare_progress progress_now(const struct cluster *cluster,
                                            const struct survey_item *key, const struct epoch *goal)
{
    return reshare_progress_of(&cluster->survey, key, cluster_roster(cluster), cluster_up(cluster),
                               goal);
}

/* Fails a job that no leader could carry out, so that nothing is written for it. */
static void check_feasible(struct cluster *cluster, struct reshare_job *job)
{
    const struct survey_item *key = key_of(cluster, job);
    if (key == NULL)
        return;
    struct reshare_progress progress = progress_now(cluster, key, &job->before);
    if (set_size(progress.able) >= progress.quorum)
        return;
    job->state = JOB_FAILED;
    if (set_size(progress.eligible) < progress.quorum) {
        error_set(&job->why, ERROR_NO_SHARE, "too few of its nodes are left in the roster; run %s",
                  DEAL_COMMAND(&key->key));
        return;
    }
    node_set missing = progress.eligible & ~progress.able;
    FOR_EACH_NODE (i, missing & cluster_up(cluster))
        error_set(&cluster->calls.node[i].why, ERROR_STORAGE,
                  "it cannot write its state directory");
    error_set(&job->why, ERROR_UNREACHABLE, "it needs %u of its %u nodes and has %u",
              progress.quorum, set_size(progress.eligible), set_size(progress.able));
    cluster_explain(cluster, missing, &job->why);
    error_append(&job->why, "; bring them back, or use 'hermes-dealer node replace'");
}

static size_t count_in(const struct table *jobs, enum job_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < jobs->count; i++)
        count += ((const struct reshare_job *)jobs->rows[i])->state == state;
    return count;
}

/* It pads with spaces to erase the previous line, since not every terminal has escape codes. */
static void show_progress(struct progress_bar *bar, const struct table *jobs)
{
    if (!bar->is_shown) /* counting after every reply is quadratic in the keys */
        return;
    size_t waiting = count_in(jobs, JOB_OPEN) + count_in(jobs, JOB_ASKED);
    char line[80];
    int len = snprintf(line, sizeof(line), "Resharing keys: %zu of %zu", jobs->count - waiting,
                       jobs->count);
    bar->width = len > bar->width ? len : bar->width;
    (void)fprintf(stderr, "\r%-*s", bar->width, line);
}

static bool take_outcome(void *context, unsigned leader, struct message *reply, struct error *err)
{
    struct leader_request *request = context;
    struct reshare_reply outcome = {0};
    get_reshare_reply(&reply->body, &outcome);
    struct reshare_job *job = table_find(request->jobs, &outcome.key_id);
    if (job == NULL || job->state != JOB_ASKED)
        return FAIL(err, ERROR_MALFORMED, "it answered for a key that it was not asked about");
    job->why = outcome.why;
    job->epoch = outcome.epoch;
    if (!message_done(reply, err))
        return false;

    if (job->why.code == ERROR_NONE && epoch_compare(&job->epoch, &job->before) <= 0)
        error_set(&job->why, ERROR_WRONG_ANSWER, "node %s led it to no new epoch; see its log",
                  cluster_roster(request->cluster)->node[leader].name);
    if (job->why.code == ERROR_NONE)
        job->state = JOB_CLAIMED;
    else
        note_failure(job);
    show_progress(request->bar, request->jobs);
    if (--request->unanswered > 0)
        calls_expect_another(&request->cluster->calls, leader);
    return true;
}

/* Asks for the open jobs from *at on, as many as one request takes. False if the leader quit. */
static bool ask_batch(struct cluster *cluster, const struct table *jobs, unsigned leader,
                      size_t *at, struct progress_bar *bar)
{
    struct leader_request request = {cluster, jobs, bar, 0};
    struct buffer body = {0};
    for (; *at < jobs->count && request.unanswered < PASS_KEYS_MAX; ++*at) {
        struct reshare_job *job = jobs->rows[*at];
        if (job->state == JOB_OPEN)
            check_feasible(cluster, job);
        if (job->state != JOB_OPEN || set_has(job->stranded, leader))
            continue;
        job->state = JOB_ASKED;
        put_id(&body, &job->key_id);
        request.unanswered++;
    }
    if (request.unanswered > 0)
        calls_send(&cluster->calls, node_bit(leader), MESSAGE_RESHARE, &body);
    buffer_free(&body);
    (void)calls_collect(&cluster->calls, take_outcome, &request,
                        calls_patience(&cluster->calls, LEADER_PATIENCE, 80));
    return request.unanswered == 0;
}

/* A leader that refuses or is lost says nothing about the keys, so it costs them no attempt. */
static void ask_leader(struct cluster *cluster, const struct table *jobs, unsigned leader,
                       struct progress_bar *bar)
{
    size_t at = 0;
    while (at < jobs->count && ask_batch(cluster, jobs, leader, &at, bar))
        continue;
    for (size_t i = 0; i < jobs->count; i++) {
        struct reshare_job *job = jobs->rows[i];
        if (job->state == JOB_ASKED)
            job->state = JOB_OPEN;
        if (job->state != JOB_OPEN || set_has(job->stranded, leader) ||
            (job->failures > 0 && job->why.code != ERROR_NONE))
            continue;
        error_set(&job->why, ERROR_UNREACHABLE, "no node would lead");
        cluster_explain(cluster, node_bit(leader), &job->why);
        error_append(&job->why, "; see the nodes' logs, and try again");
    }
}

/* If the leader claims a higher number than the nodes confirm, the nodes' epoch is reported. */
static void finish(const struct cluster *cluster, const struct survey_item *key,
                   struct reshare_job *job)
{
    struct key_health health = cluster_key_health(cluster, key);
    if (health.confirmed && job->epoch.number > health.highest_number)
        job->epoch = *health.current;
    job->state = JOB_DONE;
}

/*
 * Accepts or rejects a leader's claim, unless it is too early to tell. An honest leader has seen
 * a quorum hold the epoch before it answers, so a claim without one is not worth waiting for.
 */
static void check_claim(const struct cluster *cluster, struct reshare_job *job, millis waited)
{
    const struct survey_item *key = key_of(cluster, job);
    if (key == NULL)
        return;
    struct reshare_progress progress = progress_now(cluster, key, &job->epoch);
    job->adopters = progress.adopters;
    if (set_size(progress.adopters) >= progress.quorum) {
        if (set_within(progress.able, progress.adopters) ||
            waited >= cluster_straggler_patience(cluster))
            finish(cluster, key, job);
    } else if (waited >= cluster_adoption_patience(cluster) ||
               set_size(progress.possible) < progress.quorum ||
               set_size(progress.able | progress.adopters) < progress.quorum) {
        error_set(&job->why, ERROR_TIMEOUT,
                  "epoch %" PRIu64 " needs %u nodes and is not confirmed by %s; see their logs, "
                  "and try again",
                  job->epoch.number, progress.quorum,
                  NAMES(cluster, progress.eligible & ~progress.adopters));
        note_failure(job);
    }
}

static void confirm_claims(struct cluster *cluster, const struct table *jobs)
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
        for (size_t i = 0; i < jobs->count; i++) {
            struct reshare_job *job = jobs->rows[i];
            if (job->state == JOB_CLAIMED)
                check_claim(cluster, job, waited);
        }
        if (count_in(jobs, JOB_CLAIMED) == 0)
            return;
    }
}

void reshare_drive(struct cluster *cluster, const struct table *jobs, bool quiet)
{
    struct progress_bar bar = {.is_shown = !quiet && jobs->count > 1 && isatty(STDERR_FILENO)};
    for (size_t i = 0; i < jobs->count; i++) {
        struct reshare_job *job = jobs->rows[i];
        const struct survey_item *key = key_of(cluster, job);
        if (key == NULL)
            continue;
        struct key_health health = cluster_key_health(cluster, key);
        if (health.current != NULL)
            job->before = *health.current;
        job->stranded = health.stranded;
    }
    FOR_EACH_NODE (leader, cluster_up(cluster)) {
        if (count_in(jobs, JOB_OPEN) == 0)
            break;
        show_progress(&bar, jobs);
        ask_leader(cluster, jobs, leader, &bar);
        confirm_claims(cluster, jobs);
    }
    if (bar.width > 0)
        (void)fprintf(stderr, "\r%*s\r", bar.width, "");
    for (size_t i = 0; i < jobs->count; i++) {
        struct reshare_job *job = jobs->rows[i];
        if (job->state == JOB_OPEN)
            check_feasible(cluster, job);
    }
}
