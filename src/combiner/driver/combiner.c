/* The entry points. Each passes the fork gate, and none is a point at which a thread is cancelled.
 */
#include "hermes/combiner.h"

#include "combiner/conclude.h"
#include "combiner/driver/client.h"
#include "combiner/driver/fork_gate.h"

#include <stdlib.h>
#include <string.h>

struct combiner {
    struct combiner_key key;
    struct client *client;
};

/* A thread that was cancelled inside would leave the calls of all others without a reader. */
static int enter(void)
{
    int cancel_state = 0;
    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    fork_gate_enter();
    return cancel_state;
}

static void leave(int cancel_state)
{
    fork_gate_leave();
    (void)pthread_setcancelstate(cancel_state, &cancel_state);
}

static bool set_up(struct combiner *combiner, const struct key_file *file,
                   const struct combiner_options *options, struct error *err)
{
    struct key_grant *grant = &combiner->key.grant;
    grant->key_id = file->key.id;
    memcpy(grant->key_name, file->key.name, sizeof(grant->key_name));
    grant->rights = file->rights;
    grant->identity = file->credentials.identity;
    grant->rejection_secret = file->rejection_secret;
    int outside = enter();
    if (core_key_init(&combiner->key, &file->key, err))
        combiner->client = client_join(file, options, err);
    leave(outside);
    return combiner->client != NULL;
}

struct combiner *combiner_new(struct key_file *file, const struct combiner_options *options,
                              struct error *err)
{
    struct combiner *combiner =
        fork_gate_install(clients_disown) ? calloc(1, sizeof(*combiner)) : NULL;
    bool ok = combiner != NULL ? set_up(combiner, file, options, err) : FAIL_MEMORY(err);
    key_file_free(file);
    if (ok)
        return combiner;
    combiner_free(combiner);
    return NULL;
}

void combiner_free(struct combiner *combiner)
{
    if (combiner == NULL)
        return;
    int outside = enter();
    client_leave(combiner->client);
    core_key_free(&combiner->key);
    leave(outside);
    free(combiner);
}

const struct key_grant *combiner_grant(const struct combiner *combiner)
{
    return &combiner->key.grant;
}

const struct public_key *combiner_public_key(const struct combiner *combiner)
{
    return &combiner->key.public_key;
}

static void discard(struct combiner_call *call)
{
    core_free_operation(call->op);
    (void)sem_destroy(&call->woken);
    free(call);
}

static struct combiner_call *begin(struct combiner *combiner, const struct request *request,
                                   const struct combiner_waiter *waiter, bool asks_all,
                                   struct error *err)
{
    struct combiner_call *call = calloc(1, sizeof(*call));
    if (call == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    (void)sem_init(&call->woken, 0, 0);
    if (waiter != NULL)
        call->waiter = *waiter;
    call->op = core_prepare(&combiner->key, request, err);
    if (call->op != NULL) {
        call->op->asks_all = asks_all;
        call->is_over = call->op->is_over;
        if (call->is_over || client_submit(combiner->client, call) || FAIL_MEMORY(err))
            return call;
    }
    discard(call);
    return NULL;
}

struct combiner_call *combiner_begin(struct combiner *combiner, const struct request *request,
                                     const struct combiner_waiter *waiter, struct error *err)
{
    int outside = enter();
    struct combiner_call *call = begin(combiner, request, waiter, false, err);
    leave(outside);
    return call;
}

static void in_lane(void (*action)(struct combiner_call *call), struct combiner_call *call)
{
    if (call->is_over)
        return;
    int outside = enter();
    action(call);
    leave(outside);
}

bool combiner_step(struct combiner_call *call)
{
    in_lane(lane_step, call);
    return call->is_over;
}

void combiner_wait(struct combiner_call *call)
{
    in_lane(lane_wait, call);
}

bool combiner_result(const struct combiner_call *call, struct buffer *result, struct error *err)
{
    if (call->op->err.code != ERROR_NONE) {
        *err = call->op->err;
        return false;
    }
    put_span(result, buffer_span(&call->op->result));
    return !result->failed || FAIL_MEMORY(err);
}

void combiner_call_free(struct combiner_call *call)
{
    if (call == NULL)
        return;
    in_lane(lane_cancel, call);
    discard(call);
}

/* With `node_check`, it asks all nodes. */
static bool perform(struct combiner *combiner, const struct request *request, struct buffer *result,
                    struct node_check *node_check, struct error *err)
{
    int outside = enter();
    struct combiner_call *call = begin(combiner, request, NULL, node_check != NULL, err);
    if (call != NULL && !call->is_over)
        lane_wait(call);
    if (call != NULL && call->op->links != NULL && node_check != NULL) {
        (void)pthread_mutex_lock(&call->lane->lock);
        conclude_check(call->op, node_check);
        (void)pthread_mutex_unlock(&call->lane->lock);
    }
    leave(outside);
    bool ok = call != NULL && combiner_result(call, result, err);
    combiner_call_free(call);
    return ok;
}

bool combiner_perform(struct combiner *combiner, const struct request *request,
                      struct buffer *result, struct error *err)
{
    return perform(combiner, request, result, NULL, err);
}

bool combiner_check_nodes(struct combiner *combiner, const struct request *request,
                          struct node_check *node_check, struct error *err)
{
    struct buffer result = {0};
    node_check->roster.nodes = 0;
    bool ok = perform(combiner, request, &result, node_check, err);
    buffer_free(&result);
    return ok;
}
