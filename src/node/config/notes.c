#include "node/config/notes.h"

#include "base/secret/heap.h"
#include "node/config/rights.h"
#include "node/roles.h"

/* Every client may report at once, and each write is of all the notes. */
#define SAVE_PERIOD 1000

struct viewer {
    const struct node *node;
    const struct inbound_request *call;
};

static bool is_client(const void *ring, const struct id *pin)
{
    return keyring_client(ring, pin) != NULL;
}

static bool is_visible(const void *context, const struct id *pin)
{
    const struct viewer *viewer = context;
    const struct config_item *client = keyring_client(&viewer->node->ring, pin);
    return client != NULL && rights_may_see(viewer->node, viewer->call, client);
}

/* The notes may be long, and are no secret. */
static bool save(struct node *node, struct error *err)
{
    struct buffer encoded = {0};
    node->has_unsaved_notes = false;
    roster_notes_prune(&node->notes, is_client, &node->ring);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    put_roster_notes(&encoded, &node->notes, NULL, NULL);
    (void)heap_enter(own);
    bool ok = (!encoded.failed || FAIL_MEMORY(err)) &&
              node->storage.save_roster_notes(node->storage.context, buffer_span(&encoded), err);
    buffer_free(&encoded);
    return ok;
}

static bool take(struct node *node, struct span encoded, struct error *err)
{
    struct roster_notes given = {0};
    if (!roster_notes_decode(&given, encoded, node->ring.roster.generation, err))
        return false;
    roster_notes_prune(&given, is_client, &node->ring);
    roster_notes_prune(&node->notes, is_client, &node->ring);
    bool ok = roster_notes_add_common(&node->notes, &given, &given) || FAIL_MEMORY(err);
    roster_notes_free(&given);
    return ok && save(node, err);
}

/* One admin will do, because the last to approve a roster applies it alone. */
bool notes_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    if (reader_has_more(&call->message.body))
        return rights_check(node, call, AS_ADMIN, "add notes on rosters", err) &&
               take(node, get_rest(&call->message.body), err);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    put_roster_notes(&call->reply, &node->notes, is_visible, &(struct viewer){node, call});
    (void)heap_enter(own);
    return true;
}

/* A lost note costs only a needless warning, so a failed write does not hold up new epochs. */
void notes_tick(struct node *node)
{
    struct error err;
    if (!node->has_unsaved_notes || !node_is_due(node, node->save_notes_at))
        return;
    node->save_notes_at = node->now + SAVE_PERIOD;
    if (!save(node, &err))
        node_log(node, LOG_LEVEL_WARNING, "the notes on rosters are not stored: %s", err.text);
}

/* Only the roster in force counts, so a client has one thing to say for each roster. */
bool notes_serve_update(struct node *node, struct inbound_request *call, struct error *err)
{
    uint64_t generation = get_u64(&call->message.body);
    if (!message_done(&call->message, err))
        return false;
    if (generation != node->ring.roster.generation)
        return FAIL(err, ERROR_CONFLICT, "that is not the roster in force");
    const struct file_update *known = table_find(&node->notes.updates, &call->pin);
    if (known != NULL && known->generation >= generation)
        return true;
    if (known == NULL && node->notes.updates.count == CLUSTER_CLIENTS_MAX)
        roster_notes_prune(&node->notes, is_client, &node->ring);
    if (!roster_notes_add_update(&node->notes, &call->pin, generation))
        return FAIL_MEMORY(err);
    node->has_unsaved_notes = true;
    notes_tick(node);
    return true;
}
