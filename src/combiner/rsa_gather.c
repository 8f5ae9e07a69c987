/*
 * An RSA root: ask k nodes, and the rest if one of them fails, lies or is slow. See "Requests" in
 * docs/protocols.md.
 */
#include "combiner/gather.h"

#include "combiner/conclude.h"
#include "combiner/patience.h"
#include "combiner/rsa_answers.h"
#include "crypto/context.h"
#include "crypto/rsa/blind.h"
#include "crypto/rsa/pad.h"

struct rsa_state {
    struct rsa_answers answers;
    millis widened_at; /* when it began to ask every node; NEVER before */
    uint8_t x[RSA_MAX_BYTES];
    struct buffer blinded; /* empty unless it decrypts */
    struct fixed_int unblinder;
};

static bool blind(struct key_operation *op, const struct rsa_key *key, struct error *err)
{
    struct rsa_state *state = op->state;
    if (!rsa_blind(key, op->request.input, &state->blinded, &state->unblinder))
        return FAIL_OPENSSL(err, "blind a ciphertext");
    state->answers.x = op->request.input = buffer_span(&state->blinded);
    return true;
}

static bool begin_decryption(struct key_operation *op, const struct rsa_key *key, struct error *err)
{
    /* The nodes enforce this too. Here it saves a round trip and says what to do. */
    if ((op->key->grant.rights & RIGHT_DECRYPT) == 0)
        return FAIL(err, ERROR_DENIED,
                    "this key file may not decrypt; have one issued with --allow sign,decrypt");
    switch (rsa_classify_var(key, op->request.input)) {
    case RSA_VALUE_TOO_LARGE:
        return FAIL(err, ERROR_ARGUMENT, "the ciphertext is not below the modulus");
    case RSA_VALUE_OWN_ROOT:
        op->is_over = true;
        put_span(&op->result, op->request.input);
        return !op->result.failed || FAIL_MEMORY(err);
    default:
        return blind(op, key, err);
    }
}

static bool begin(struct key_operation *op, struct error *err)
{
    struct rsa_state *state = op->state;
    const struct public_key *key = &op->key->public_key;
    state->answers = (struct rsa_answers){.key = key, .x = {state->x, key->rsa->len}};
    state->widened_at = NEVER;
    return op->request.operation == OPERATION_DECRYPT
               ? begin_decryption(op, key->rsa, err)
               : rsa_pad(key->rsa, &op->request, state->x, err);
}

static bool take_reply(struct key_operation *op, unsigned node, const struct use_reply *reply,
                       struct error *err)
{
    struct rsa_state *state = op->state;
    return rsa_answers_add(&state->answers, node, reply, err);
}

static node_set heard_from(const struct key_operation *op)
{
    return (op->asked | op->replied) & ~op->failed;
}

static node_set well_nodes(const struct key_operation *op)
{
    return operation_alive(op) & ~op->health.avoided;
}

static void ask_each(struct key_operation *op, node_set nodes)
{
    struct use_request use = {.request = op->request};
    FOR_EACH_NODE (i, nodes)
        operation_ask(op, i, &use);
}

/* A new process dials k + 1 nodes. One that signs again is likely to stay, so it dials them all. */
static void ask_first_nodes(struct key_operation *op)
{
    unsigned threshold = op->threshold;
    node_set well = well_nodes(op);
    node_set heard = heard_from(op);
    if (set_size(heard) < threshold)
        ask_each(op, operation_pick_idle(op, operation_ready(op) & well & ~heard,
                                         threshold - set_size(heard)));
    operation_connect(op, op->links->was_used ? well : operation_pick(op, well, threshold + 1));
}

static void ask_remaining_nodes(struct key_operation *op)
{
    ask_each(op, operation_ready(op) & ~op->replied);
    operation_connect(op, ALL_NODES);
    operation_seek_roster(op);
}

/* Answers for different epochs mean that a reshare is under way, or was cut short. */
static void ask_for_other_epochs(struct key_operation *op)
{
    struct rsa_state *state = op->state;
    FOR_EACH_NODE (i, operation_ready(op) & op->replied) {
        struct use_request use = {.request = op->request};
        if (rsa_answers_next_question(&state->answers, i, &use.epoch_id))
            operation_ask(op, i, &use);
    }
}

/* For when the well nodes have replied or timed out. Returns true if it will ask any again. */
static bool borrow_what_is_missing(struct key_operation *op)
{
    struct rsa_state *state = op->state;
    unsigned threshold = op->threshold;
    node_set answered = op->replied & ~op->failed;
    node_set lenders = op->over_rate & ~op->replied;
    if (state->answers.winner != NULL || lenders == 0 ||
        (set_lowest(answered | lenders, 1) & answered) == 0 ||
        set_size(operation_alive(op) | lenders) < threshold)
        return false;
    unsigned missing = set_size(answered) < threshold ? threshold - set_size(answered) : 1;
    operation_borrow(op, set_lowest(lenders, missing));
    return true;
}

/* Open links that cannot take its request yet. */
static node_set busy_nodes(const struct key_operation *op)
{
    node_set busy = 0;
    FOR_EACH_NODE (i, operation_alive(op) & ~operation_ready(op)) {
        if (op->links->link[i].state == SHARED_LINK_OPEN && op->links->now >= op->not_before[i])
            busy |= node_bit(i);
    }
    return busy;
}

/* Returns when to look again, or NEVER if nothing more can come. */
static millis send_requests(struct key_operation *op)
{
    struct rsa_state *state = op->state;
    millis hedge = op->hedge;
    if (state->widened_at == NEVER && set_size(op->replied) < op->threshold &&
        !operation_should_widen(op, well_nodes(op))) {
        ask_first_nodes(op);
        return op->started + hedge;
    }
    state->widened_at = earliest(state->widened_at, op->links->now);
    ask_remaining_nodes(op);

    node_set unheard = operation_alive(op) & ~op->replied;
    if ((unheard & well_nodes(op)) != 0 && op->links->now < state->widened_at + hedge)
        return state->widened_at + hedge;
    if (borrow_what_is_missing(op)) {
        ask_remaining_nodes(op);
        state->widened_at = op->links->now;
        return op->links->now + hedge;
    }
    if (op->over_rate != 0 && !op->asks_all && set_size(operation_alive(op)) < op->threshold)
        return NEVER;
    if (state->answers.winner == NULL)
        ask_for_other_epochs(op);
    bool awaits = (unheard | op->asked | busy_nodes(op)) != 0 || operation_expects_nodes(op);
    return awaits ? op->submitted + op->links->options.timeout : NEVER;
}

static millis advance(struct key_operation *op)
{
    struct rsa_state *state = op->state;
    if (op->links->now < op->submitted + op->links->options.timeout &&
        rsa_answers_search(&state->answers))
        return op->links->now;
    millis wake = state->answers.winner == NULL || op->asks_all ? send_requests(op) : NEVER;
    bool is_promising = set_size(heard_from(op)) >= op->threshold;
    return wake == NEVER ? NEVER : operation_wait(op, wake, patience_for(op, is_promising));
}

static void judge_nodes(struct key_operation *op, struct rsa_answers *answers)
{
    node_set right = 0;
    node_set wrong = 0;
    rsa_answers_judge(answers, &right, &wrong);
    if (answers->out_of_memory)
        return;
    operation_accuse(op, wrong);
    conclude_success(op, right, wrong, set_size(answers->winning_set));
}

static bool finish(struct key_operation *op, struct error *err)
{
    struct rsa_state *state = op->state;
    struct rsa_answers *answers = &state->answers;
    if (answers->winner != NULL)
        judge_nodes(op, answers);
    if (answers->out_of_memory && (answers->winner == NULL || op->asks_all))
        return FAIL_MEMORY(err);
    if (answers->winner == NULL) {
        conclude_failure(op, answers->saw_wrong_answer, err);
        return false;
    }
    struct span root = buffer_span(&answers->result);
    if (state->blinded.len > 0)
        return rsa_unblind(answers->key->rsa, root, &state->unblinder, &op->result) ||
               FAIL_MEMORY(err);
    put_span(&op->result, root);
    return !op->result.failed || FAIL_MEMORY(err);
}

static void release(struct key_operation *op)
{
    struct rsa_state *state = op->state;
    rsa_answers_free(&state->answers);
    buffer_free(&state->blinded);
    fixed_int_wipe(&state->unblinder);
}

const struct gather_ops rsa_gather = {
    .state_size = sizeof(struct rsa_state),
    .begin = begin,
    .take_reply = take_reply,
    .advance = advance,
    .finish = finish,
    .release = release,
};
