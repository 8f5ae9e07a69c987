#include "node/config/notes.h"

#include "base/secret/heap.h"
#include "node/config/rights.h"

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
    roster_notes_prune(&node->notes, is_client, &node->ring);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    put_roster_notes(&encoded, &node->notes, NULL, NULL);
    (void)heap_enter(own);
    bool ok = (!encoded.failed || FAIL_MEMORY(err)) &&
              node->storage.save_roster_notes(node->storage.context, buffer_span(&encoded), err);
    buffer_free(&encoded);
    return ok;
}

bool notes_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    if (reader_has_more(&call->message.body))
        return rights_check(node, call, AS_ADMIN, "add notes on rosters", err) &&
               roster_notes_merge(&node->notes, &call->message.body, node->ring.roster.generation,
                                  err) &&
               save(node, err);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    put_roster_notes(&call->reply, &node->notes, is_visible, &(struct viewer){node, call});
    (void)heap_enter(own);
    return true;
}

/* Only the roster in force counts, so a client can cause one write for each roster. */
bool notes_serve_update(struct node *node, struct inbound_request *call, struct error *err)
{
    uint64_t generation = get_u64(&call->message.body);
    if (!message_done(&call->message, err))
        return false;
    if (generation != node->ring.roster.generation)
        return FAIL(err, ERROR_CONFLICT, "that is not the roster in force");
    const struct file_update *known = table_find(&node->notes.updates, &call->pin);
    if (!is_client(&node->ring, &call->pin) || (known != NULL && known->generation >= generation))
        return true;
    return (roster_notes_add_update(&node->notes, &call->pin, generation) || FAIL_MEMORY(err)) &&
           save(node, err);
}
