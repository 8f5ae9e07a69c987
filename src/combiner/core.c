#include "combiner/core.h"

#include "combiner/gather.h"
#include "crypto/random.h"

#include <stdlib.h>

/* The hedge grows to this many answer times, since asking more nodes makes busy ones busier. */
#define HEDGE_ANSWER_TIMES 4

bool core_key_init(struct combiner_key *key, const struct key_entry *entry, struct error *err)
{
    key->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    key->threshold = entry->threshold;
    return public_key_decode(&key->public_key, entry->public_key, err) &&
           (gather_of(key)->load_key == NULL || gather_of(key)->load_key(key, err));
}

void core_key_free(struct combiner_key *key)
{
    key_free_tickets(key);
    ec_verifier_free(&key->verifier);
    public_key_free(&key->public_key);
    (void)pthread_mutex_destroy(&key->lock);
    wipe(key, sizeof(*key));
}

static void disown_all(struct operation_list *list)
{
    struct key_operation *op = NULL;
    TAILQ_FOREACH (op, list, in_line) {
        error_set(&op->err, ERROR_UNREACHABLE, "the operation began before the process forked");
        op->is_over = true;
    }
    TAILQ_INIT(list);
}

void core_reset(struct link_set *links, unsigned process)
{
    disown_all(&links->in_flight);
    disown_all(&links->queued);
    link_set_close(links, ALL_NODES);
    links->process = process;
    links->in_flight_count = 0;
    links->wake_at = NEVER;
    links->held_back = 0;
    links->last_busy_until = links->overloaded_until = 0;
    links->looking_up = 0;
    links->was_used = false;
    links->hedge = links->usual_hedge = links->options.hedge;
    if (!random_bytes(&links->turn, sizeof(links->turn)))
        links->turn = 0;
}

/* The caller's bytes may be gone while other callers still advance the operation. */
static bool copy_request(struct key_operation *op, const struct request *request)
{
    put_span(&op->request_bytes, request->salt);
    put_span(&op->request_bytes, request->input);
    struct reader copy = reader_of(buffer_span(&op->request_bytes));
    op->request = *request;
    op->request.salt = get_span(&copy, request->salt.len);
    op->request.input = get_span(&copy, request->input.len);
    return !op->request_bytes.failed;
}

struct key_operation *core_prepare(struct combiner_key *key, const struct request *request,
                                   struct error *err)
{
    const struct gather_ops *gather = gather_of(key);
    struct key_operation *op = calloc(1, sizeof(*op));
    if (op == NULL || (op->state = calloc(1, gather->state_size)) == NULL) {
        free(op);
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    op->key = key;
    op->quickest_answer = NEVER;
    if ((copy_request(op, request) || FAIL_MEMORY(err)) && gather->begin(op, err))
        return op;
    core_free_operation(op);
    return NULL;
}

void core_free_operation(struct key_operation *op)
{
    if (op == NULL)
        return;
    gather_of(op->key)->release(op);
    buffer_free(&op->request_bytes);
    buffer_free(&op->result);
    free(op->state);
    free(op);
}

void core_submit(struct link_set *links, struct key_operation *op, millis now)
{
    op->links = links;
    op->submitted = now;
    TAILQ_INSERT_TAIL(&links->queued, op, in_line);
}

static void set_hedge(struct link_set *links, millis answer_time)
{
    const struct combiner_options *options = &links->options;
    links->usual_hedge =
        latest(options->hedge, earliest(HEDGE_ANSWER_TIMES * answer_time, options->timeout / 2));
    links->hedge =
        latest(links->usual_hedge, links->now < links->overloaded_until ? options->timeout / 2 : 0);
}

/* Replies that are still due to it will be discarded. */
static void leave_flight(struct key_operation *op)
{
    struct link_set *links = op->links;
    FOR_EACH_NODE (i, op->asked) {
        if (op->sent[i] != NULL)
            op->sent[i]->op = NULL;
    }
    if (gather_of(op->key)->leave != NULL)
        gather_of(op->key)->leave(op);
    if (op->quickest_answer != NEVER)
        set_hedge(links, node_health_note_answer_time(links->health, op->quickest_answer));
    if (op->busy == 0 && op->replied != 0 && links->held_back > 0)
        links->held_back--;
    op->key->was_used = links->was_used = true;
    TAILQ_REMOVE(&links->in_flight, op, in_line);
    if (--links->in_flight_count == 0)
        links->wake_at = NEVER;
}

void core_cancel(struct key_operation *op)
{
    if (op->is_in_flight)
        leave_flight(op);
    else
        TAILQ_REMOVE(&op->links->queued, op, in_line);
    op->is_over = true;
}

static void end_operation(struct key_operation *op)
{
    const struct combiner_network *network = &op->links->network;
    core_cancel(op);
    if (network->ended != NULL)
        network->ended(network->context, op);
}

/* If k nodes say so, one of them is honest. A node that denies a key file may only be behind. */
static bool is_refused_for_good(const struct key_operation *op)
{
    return !op->asks_all && (set_size(op->revoked) >= op->threshold ||
                             (set_size(op->revoked | op->denied) >= op->threshold &&
                              set_size(operation_alive(op)) < op->threshold));
}

static void advance(struct key_operation *op)
{
    const struct gather_ops *gather = gather_of(op->key);
    op->hedge = latest(op->hedge, op->links->hedge);
    op->usual_hedge = latest(op->usual_hedge, op->links->usual_hedge);
    op->wake_at = is_refused_for_good(op) ? NEVER : gather->advance(op);
    op->links->wake_at = earliest(op->links->wake_at, op->wake_at);
    if (op->wake_at != NEVER)
        return;
    if (gather->finish(op, &op->err))
        op->err.code = ERROR_NONE;
    end_operation(op);
}

/* One that has too little time left would only take the nodes' time from those behind it. */
static bool has_time_left(const struct key_operation *op, struct error *err)
{
    millis timeout = op->links->options.timeout;
    return op->started - op->submitted <
               timeout - earliest(2 * op->health.answer_time, timeout / 2) ||
           FAIL(err, op->health.is_outage ? ERROR_TIMEOUT : ERROR_BUSY,
                "key %s: the nodes did not get through this process's earlier requests in time",
                op->key->grant.key_name);
}

/* Such operations may each take the whole time-out, and must leave room for the other keys'. */
static bool has_room_if_failing(const struct key_operation *op, struct error *err)
{
    enum error_code cause = op->key->timed_out_for;
    return cause == ERROR_NONE || op->health.is_outage ||
           op->links->in_flight_count <= op->links->window - op->links->window / 4 ||
           FAIL(err, cause, "key %s: its last operation timed out, and too many are waiting",
                op->key->grant.key_name);
}

static void start(struct link_set *links, struct key_operation *op)
{
    const struct gather_ops *gather = gather_of(op->key);
    TAILQ_REMOVE(&links->queued, op, in_line);
    TAILQ_INSERT_TAIL(&links->in_flight, op, in_line);
    links->in_flight_count++;
    op->is_in_flight = true;
    op->started = links->now;
    op->turn = links->turn++;
    op->threshold = op->key->threshold;
    op->health = node_health_snapshot(links->health, links->now);
    op->health.avoided |= key_avoided_nodes(op->key, links->now);
    set_hedge(links, op->health.answer_time);
    FOR_EACH_NODE (i, links->roster.nodes)
        op->old_links |= links->link[i].state != SHARED_LINK_NONE ? node_bit(i) : 0;
    if (has_time_left(op, &op->err) && has_room_if_failing(op, &op->err) &&
        (gather->enter == NULL || gather->enter(op, &op->err)))
        advance(op);
    else
        end_operation(op);
}

static millis queue_expires_at(const struct link_set *links)
{
    const struct key_operation *oldest = TAILQ_FIRST(&links->queued);
    return oldest != NULL ? oldest->submitted + links->options.timeout : NEVER;
}

/* In order, a queue that never clears would start every operation too late for it to succeed. */
static void start_queued(struct link_set *links)
{
    while (links->now >= queue_expires_at(links))
        start(links, TAILQ_FIRST(&links->queued)); /* which fails it */
    while (links->in_flight_count + links->held_back < links->window &&
           !TAILQ_EMPTY(&links->queued)) {
        bool is_behind = queue_expires_at(links) - links->now < links->options.timeout / 2;
        start(links,
              is_behind ? TAILQ_LAST(&links->queued, operation_list) : TAILQ_FIRST(&links->queued));
    }
}

static void advance_due(struct link_set *links)
{
    bool concerns_all = links->has_changed;
    links->has_changed = false;
    links->wake_at = NEVER;
    for (struct key_operation *op = TAILQ_FIRST(&links->in_flight), *next = NULL; op != NULL;
         op = next) {
        next = TAILQ_NEXT(op, in_line);
        if (concerns_all || links->now >= op->wake_at)
            advance(op);
        else
            links->wake_at = earliest(links->wake_at, op->wake_at);
    }
}

void core_tick(struct link_set *links, millis now)
{
    links->now = now;
    links_review(links);
    if (links->has_changed || now >= links->wake_at)
        advance_due(links);
    start_queued(links);
}

millis core_wake_at(const struct link_set *links)
{
    return earliest(earliest(links_review_at(links), queue_expires_at(links)), links->wake_at);
}
