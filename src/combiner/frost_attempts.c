#include "combiner/frost_attempts.h"

#include "protocol/epoch_record.h"

#include <stdlib.h>
#include <string.h>

struct frost_attempt {
    struct frost_attempt *older;
    struct frost_package package;
    struct frost_commitment entries[MAX_NODES];
    struct id named_epoch;
    node_set with_fresh_nonce;
    millis asked_at;
    node_set waiting; /* their reply belongs to this attempt */

    node_set answered;
    struct epoch epoch; /* as the answers give it; the lowest, if they differ */
    struct frost_answer answers[NODE_SLOTS];
    bool is_spoilt;    /* it cannot give a signature */
    bool needs_record; /* its sum is wrong, and the record of its epoch will show whose fault it is
                        */
    node_set asked_for_record;
};

static struct commitments *spares_of(const struct frost_attempts *attempts, unsigned node)
{
    return &attempts->op->links->link[node].commitments;
}

node_set frost_able_nodes(const struct frost_attempts *attempts)
{
    const struct key_operation *op = attempts->op;
    node_set able = operation_ready(op) & ~attempts->wrong;
    FOR_EACH_NODE (i, able & ~attempts->fresh) {
        if (!commitments_has(spares_of(attempts, i), &op->key->grant.key_id))
            able &= ~node_bit(i);
    }
    return able;
}

node_set frost_unreliable_nodes(const struct frost_attempts *attempts, unsigned most)
{
    node_set nodes = 0;
    FOR_EACH_NODE (i, operation_nodes(attempts->op))
        nodes |= attempts->setbacks[i] > most ? node_bit(i) : 0;
    return nodes;
}

void frost_ask_for_commitment(struct frost_attempts *attempts, unsigned node)
{
    operation_ask(attempts->op, node,
                  &(struct use_request){.request.operation = OPERATION_SIGN_ED25519});
}

static void ask_to_sign(struct key_operation *op, struct frost_attempt *attempt, node_set nodes)
{
    FOR_EACH_NODE (i, nodes)
        operation_ask(op, i,
                      &(struct use_request){.epoch_id = attempt->named_epoch,
                                            .request = op->request,
                                            .frost.list = attempt->package.list});
    attempt->waiting |= nodes;
    attempt->asked_at = op->links->now;
}

void frost_start(struct frost_attempts *attempts, node_set signers, const struct id *epoch_id)
{
    struct key_operation *op = attempts->op;
    struct frost_attempt *attempt = calloc(1, sizeof(*attempt));
    size_t count = 0;
    attempts->out_of_memory |= attempt == NULL;
    if (attempt == NULL)
        return;
    FOR_EACH_NODE (i, signers)
        attempt->entries[count++] =
            set_has(attempts->fresh, i)
                ? attempts->next[i]
                : commitments_take(spares_of(attempts, i), &op->key->grant.key_id);
    attempt->package = (struct frost_package){
        op->key->public_key.point, op->request.input, {signers, attempt->entries}};
    attempt->named_epoch = *epoch_id;
    attempt->with_fresh_nonce = attempts->fresh & signers;
    attempt->older = attempts->open;
    attempts->open = attempt;
    attempts->fresh &= ~signers;
    attempts->last_started = op->links->now;
    attempts->count++;
    ask_to_sign(op, attempt, signers);
}

static void combine(struct frost_attempts *attempts, struct frost_attempt *attempt)
{
    uint8_t signature[ED25519_SIGNATURE_LEN];
    struct buffer *result = &attempts->op->result;
    if (!frost_combine_var(&attempt->package, attempt->answers, signature)) {
        attempt->is_spoilt = attempt->needs_record = true;
        return;
    }
    if (attempts->right == 0)
        put_span(result, SPAN_OF(signature));
    attempts->out_of_memory |= result->failed;
    attempt->epoch.threshold = set_size(attempt->answered);
    if (attempts->right == 0 || epoch_compare(&attempt->epoch, &attempts->epoch) > 0)
        attempts->epoch = attempt->epoch;
    attempts->right |= attempt->answered;
}

static void take_answer(struct frost_attempts *attempts, struct frost_attempt *attempt,
                        unsigned node, const struct use_reply *reply)
{
    const struct epoch *epoch = &reply->answers[0].epoch;
    if (!id_is_zero(&attempt->named_epoch) &&
        id_compare_var(&epoch->id, &attempt->named_epoch) != 0) {
        attempts->wrong |= node_bit(node);
        attempt->is_spoilt = true;
    }
    if (attempt->answered != 0 && id_compare_var(&epoch->id, &attempt->epoch.id) != 0)
        attempt->is_spoilt = attempts->epochs_differ = true;
    if (attempt->answered == 0 || epoch_compare(epoch, &attempt->epoch) < 0)
        attempt->epoch = *epoch;
    memcpy(&attempt->answers[node], reply->answers[0].value.data, sizeof(struct frost_answer));
    attempt->answered |= node_bit(node);
    if (attempt->answered == attempt->package.list.signers && !attempt->is_spoilt)
        combine(attempts, attempt);
}

/* A reshare explains a void spare, or an epoch that was left to the node, but no slowness. */
static void take_excuse(struct frost_attempts *attempts, struct frost_attempt *attempt,
                        unsigned node, enum frost_status status)
{
    bool is_slow = attempts->op->links->now - attempt->asked_at > attempts->op->hedge / 2;
    attempt->is_spoilt = true;
    if (status == FROST_NONCE_GONE) {
        attempts->setbacks[node] += is_slow || set_has(attempt->with_fresh_nonce, node);
    } else if (status == FROST_WRONG_EPOCH) {
        attempts->epochs_differ = true;
        attempts->setbacks[node] += is_slow || !id_is_zero(&attempt->named_epoch);
    } else {
        /* Nobody can steer R to the identity, so with good points the complaint is the lie. */
        node_set bad = frost_bad_entries_var(&attempt->package.list);
        attempts->wrong |= bad != 0 ? bad : node_bit(node);
    }
}

/* If each answer is right and their sum is not, they signed for a set that honest nodes refuse. */
static node_set find_liars(const struct frost_attempt *attempt, const struct record *record)
{
    node_set liars = frost_bad_entries_var(&attempt->package.list);
    if (liars == 0)
        liars = frost_wrong_answers_var(&attempt->package, record->fields.commitments,
                                        attempt->answers);
    return liars != 0 ? liars : attempt->answered;
}

/* All signers named this epoch, so if one of them is honest, its hash vouches for the record. */
static void take_record(struct frost_attempts *attempts, struct frost_attempt *attempt,
                        struct span encoded)
{
    struct error ignored;
    struct record *record = attempt->needs_record ? record_verify(encoded, NULL, &ignored) : NULL;
    if (record != NULL && id_compare_var(&record->epoch.id, &attempt->epoch.id) == 0) {
        attempts->wrong |= find_liars(attempt, record);
        attempt->needs_record = false;
    }
    record_release(record);
}

static void keep_as_spare(struct frost_attempts *attempts, unsigned node,
                          const struct frost_commitment *commitment)
{
    const struct key_operation *op = attempts->op;
    if (!set_has(attempts->wrong, node) && op->links->link[node].state == SHARED_LINK_OPEN)
        commitments_add(spares_of(attempts, node), &op->key->grant.key_id, commitment);
}

static void return_commitment(struct frost_attempts *attempts, unsigned node)
{
    if (set_has(attempts->fresh, node))
        keep_as_spare(attempts, node, &attempts->next[node]);
    attempts->fresh &= ~node_bit(node);
}

static void note_news(struct frost_attempts *attempts, unsigned node, struct span held,
                      const struct frost_commitment *next)
{
    const struct key_operation *op = attempts->op;
    attempts->slowest_reply = latest(attempts->slowest_reply, op->links->now - op->asked_at[node]);
    return_commitment(attempts, node);
    attempts->next[node] = *next;
    attempts->fresh |= node_bit(node);
    attempts->heard |= node_bit(node);
    buffer_truncate(&attempts->held[node], 0);
    put_span(&attempts->held[node], held);
    attempts->out_of_memory |= attempts->held[node].failed;
}

bool frost_take_reply(struct frost_attempts *attempts, unsigned node, const struct use_reply *reply,
                      struct error *err)
{
    struct frost_reply frost;
    struct frost_attempt *attempt = attempts->open;
    while (attempt != NULL && !set_has(attempt->waiting, node))
        attempt = attempt->older;
    bool is_signer = attempt != NULL && !set_has(attempt->answered, node);
    if (!frost_reply_decode(&frost, reply->redeemed) ||
        reply->held.len > LISTED_EPOCHS_MAX * sizeof(struct epoch) ||
        (is_signer && frost.status == FROST_DONE &&
         (reply->answer_count != 1 || reply->answers[0].value.len != sizeof(struct frost_answer))))
        return FAIL(err, ERROR_MALFORMED, "its answer is malformed");
    note_news(attempts, node, reply->held, &frost.next);
    if (attempt == NULL)
        return true;
    attempt->waiting &= ~node_bit(node);
    if (!is_signer)
        take_record(attempts, attempt, frost.record);
    else if (frost.status == FROST_DONE)
        take_answer(attempts, attempt, node, reply);
    else
        take_excuse(attempts, attempt, node, frost.status);
    return true;
}

static node_set unanswered(const struct frost_attempt *attempt)
{
    return attempt->package.list.signers & ~attempt->answered;
}

/* The signers that have refused for the rate, unless the first signer has too. */
static node_set lenders_to(const struct key_operation *op, const struct frost_attempt *attempt)
{
    return !attempt->is_spoilt && (set_lowest(attempt->package.list.signers, 1) & op->failed) == 0
               ? unanswered(attempt) & op->over_rate
               : 0;
}

bool frost_may_borrow(const struct frost_attempts *attempts)
{
    node_set lenders = 0;
    for (const struct frost_attempt *each = attempts->open; each != NULL; each = each->older)
        lenders |= lenders_to(attempts->op, each);
    return lenders != 0;
}

/* A refusal for the rate leaves the nonce unused, so the very same request can go again. */
static void borrow(struct key_operation *op, struct frost_attempt *attempt)
{
    node_set lenders = lenders_to(op, attempt);
    if (lenders == 0 || (set_lowest(attempt->package.list.signers, 1) & attempt->answered) == 0)
        return;
    operation_borrow(op, lenders);
    ask_to_sign(op, attempt, lenders & operation_ready(op));
}

/* The signers that may still be asked for the record. */
static node_set record_sources(const struct key_operation *op, const struct frost_attempt *attempt)
{
    return attempt->needs_record
               ? attempt->answered & operation_alive(op) & ~attempt->asked_for_record
               : 0;
}

static void ask_for_record(struct key_operation *op, struct frost_attempt *attempt)
{
    FOR_EACH_NODE (i, record_sources(op, attempt) & operation_ready(op)) {
        operation_ask(op, i,
                      &(struct use_request){.epoch_id = attempt->epoch.id,
                                            .request.operation = OPERATION_SIGN_ED25519,
                                            .frost.wants_record = true});
        attempt->asked_for_record |= node_bit(i);
        attempt->waiting |= node_bit(i);
        attempt->asked_at = op->links->now;
    }
}

/* A refusal, or a link that has closed, ends the wait without a reply. */
static void note_dropouts(struct frost_attempts *attempts, struct frost_attempt *attempt)
{
    const struct key_operation *op = attempts->op;
    FOR_EACH_NODE (i, attempt->waiting & ~op->asked & ~op->failed)
        attempts->setbacks[i] += op->why[i].code != ERROR_NONE;
    attempt->waiting &= op->asked;
}

/* Returns whether its replies are worth waiting for. Even a spoilt one's bring commitments. */
static bool follow_up(struct key_operation *op, struct frost_attempt *attempt)
{
    borrow(op, attempt);
    if (!set_within(unanswered(attempt), attempt->waiting | lenders_to(op, attempt)))
        attempt->is_spoilt = true;
    ask_for_record(op, attempt);
    return attempt->waiting != 0 && (attempt->asked_for_record == 0 || attempt->needs_record) &&
           (attempt->package.list.signers & op->failed & ~lenders_to(op, attempt)) == 0;
}

/* Left with their nodes, the nonces of a key file over its rate would crowd out other keys'. */
static void return_refused(struct frost_attempts *attempts, const struct frost_attempt *attempt)
{
    FOR_EACH_NODE (i, unanswered(attempt) & attempts->op->over_rate)
        keep_as_spare(attempts, i, frost_entry(&attempt->package.list, i));
}

/* Without the record nobody is named, but other signers are the better bet. */
static void close_attempt(struct frost_attempts *attempts, struct frost_attempt *attempt)
{
    FOR_EACH_NODE (i, attempt->needs_record ? attempt->answered : 0)
        attempts->setbacks[i]++;
    return_refused(attempts, attempt);
    free(attempt);
}

millis frost_review(struct frost_attempts *attempts)
{
    struct key_operation *op = attempts->op;
    millis until = NEVER;
    FOR_EACH_NODE (i, attempts->fresh) {
        if (op->links->link[i].state != SHARED_LINK_OPEN)
            attempts->fresh &= ~node_bit(i);
    }
    for (struct frost_attempt *each = attempts->open; each != NULL; each = each->older)
        note_dropouts(attempts, each);
    for (struct frost_attempt **place = &attempts->open, *attempt = NULL;
         (attempt = *place) != NULL;) {
        if (follow_up(op, attempt) && op->links->now < attempt->asked_at + op->hedge)
            until = earliest(until, attempt->asked_at + op->hedge);
        if ((attempt->waiting | record_sources(op, attempt)) != 0) {
            place = &attempt->older;
        } else {
            *place = attempt->older;
            close_attempt(attempts, attempt);
        }
    }
    return until;
}

void frost_return_commitments(struct frost_attempts *attempts)
{
    FOR_EACH_NODE (i, attempts->fresh)
        return_commitment(attempts, i);
    for (const struct frost_attempt *each = attempts->open; each != NULL; each = each->older)
        return_refused(attempts, each);
}

void frost_attempts_free(struct frost_attempts *attempts)
{
    while (attempts->open != NULL) {
        struct frost_attempt *attempt = attempts->open;
        attempts->open = attempt->older;
        free(attempt);
    }
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&attempts->held[i]);
}
