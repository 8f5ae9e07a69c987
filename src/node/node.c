#include "node/host.h"

#include "crypto/random.h"
#include "node/config/merge.h"
#include "node/epochs/lifecycle.h"
#include "node/presign/batch_lifetime.h"
#include "protocol/history_message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define ROLE(name) (1U << ROLE_##name)
#define ANYONE (~0U)

static bool history_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    if (!message_done(&call->message, err))
        return false;
    suspects_tick(node);
    put_u64(&call->reply, (uint64_t)(node->now - node->started_at));
    FOR_EACH_NODE (i, node_peers(node)) {
        put_donations(&call->reply, node, i);
        put_accusations(&call->reply, node, i);
    }
    return true;
}

static const struct {
    const char *action;
    unsigned roles;
    bool (*serve)(struct node *node, struct inbound_request *call, struct error *err);
    bool is_notice; /* never answered, not even with a refusal */
} requests[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_ROSTER] = {"offer a roster", ANYONE, merge_serve_roster, false},
    [MESSAGE_USE] = {"use a key", ROLE(CLIENT) | ROLE(ADMIN), ticket_queue_serve, false},
    [MESSAGE_POLL] = {"poll", ROLE(NODE) | ROLE(CRON) | ROLE(ADMIN), poll_serve, false},
    [MESSAGE_FETCH] = {"fetch a record", ROLE(NODE) | ROLE(ADMIN), lifecycle_serve_fetch, false},
    [MESSAGE_HINT] = {"hint", ROLE(NODE), mesh_serve_hint, true},
    [MESSAGE_HELLO] = {"join the mesh", ROLE(NODE), mesh_serve_hello, false},
    [MESSAGE_LOCK] = {"lock", ROLE(ADMIN), admin_serve_lock, false},
    [MESSAGE_STORE] = {"change the config", ROLE(ADMIN), admin_serve_store, false},
    [MESSAGE_DEAL] = {"deal", ROLE(ADMIN), admin_serve_deal, false},
    [MESSAGE_PERMIT] = {"lift a limit", ROLE(ADMIN), admin_serve_permit, false},
    [MESSAGE_RESHARE] = {"ask for a reshare", ROLE(CRON) | ROLE(ADMIN), pass_serve, false},
    [MESSAGE_RUN] = {"take part in a run", ROLE(NODE), run_serve, true},
    [MESSAGE_GENERATE] = {"generate a key", ROLE(ADMIN), keygen_serve, false},
    [MESSAGE_HISTORY] = {"read the history", ROLE(CRON) | ROLE(ADMIN), history_serve, false},
};

void node_log(struct node *node, enum log_level level, const char *format, ...)
{
    char line[2 * ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    node->network.log(node->network.context, level, line);
}

/* A message that ran out of memory is lost like any other, and a timer recovers. */
void node_send(struct node *node, link_id link, struct buffer *message)
{
    if (!message->failed)
        node->network.send(node->network.context, link, buffer_span(message));
    buffer_free(message);
}

bool node_is_due(struct node *node, millis time)
{
    if (node->now >= time)
        return true;
    node->wake_at = earliest(node->wake_at, time);
    return false;
}

void node_wake_now(struct node *node)
{
    node->wake_at = earliest(node->wake_at, node->now);
}

void node_peer_broke(struct node *node, unsigned index)
{
    run_peer_broke(node, index);
    batches_signer_lost(node, index);
}

node_set node_peers(const struct node *node)
{
    const struct roster *roster = &node->ring.roster;
    bool enrolled = id_compare(&roster->node[node->self].pin, &node->pin) == 0;
    return enrolled ? roster->nodes & ~node_bit(node->self) : 0;
}

const char *node_name(const struct node *node, unsigned index)
{
    return set_has(node->ring.roster.nodes, index) ? node->ring.roster.node[index].name : "?";
}

struct keyring *node_keyring(struct node *node)
{
    return &node->ring;
}

void node_set_protection(struct node *node, unsigned protection)
{
    node->protection = protection;
}

struct node *node_new(const struct credentials *credentials, const struct node_network *network,
                      const struct node_storage *storage, millis now, millis date,
                      struct error *err)
{
    struct node *node = calloc(1, sizeof(*node));
    if (node == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    node->network = *network;
    node->storage = *storage;
    node->pin = credentials->identity.pin;
    node->self = roster_find_pin(&credentials->roster, &node->pin);
    node->now = now;
    node->date_offset = date - now;
    keyring_init(&node->ring, &credentials->admin);
    TAILQ_INIT(&node->ticket_queue.waiters);
    if ((random_bytes(&node->boot, sizeof(node->boot)) || FAIL_RANDOM(err)) &&
        merge_entry(node, credentials->roster_entry->encoded, err) != NULL)
        return node;
    node_free(node);
    return NULL;
}

void node_free(struct node *node)
{
    if (node == NULL)
        return;
    passes_free(&node->passes);
    keygen_forget(&node->keygen);
    ticket_queue_free(&node->ticket_queue);
    runs_free(&node->runs);
    mesh_free(&node->mesh);
    keyring_destroy(&node->ring);
    free(node);
}

bool node_start(struct node *node, millis now, struct error *err)
{
    if (node_peers(node) == 0)
        return FAIL(err, ERROR_CONFLICT,
                    "this identity is not in the cluster's newest roster: the node was removed or "
                    "replaced; use the file that 'hermes-dealer node replace' wrote");
    node->now = node->started_at = now;
    node->started = true;
    merge_save_pending(node);
    poll_soon(node);
    return true;
}

static bool serve(struct node *node, struct inbound_request *call, struct error *err)
{
    enum message_type type = call->message.type;
    if (call->message.kind != KIND_REQUEST)
        return FAIL(err, ERROR_MALFORMED, "a reply came where a request was due");
    if (type >= MESSAGE_TYPE_COUNT || requests[type].serve == NULL)
        return FAIL(err, ERROR_UNSUPPORTED, "message type %u is unknown", (unsigned)type);
    call->unanswered = requests[type].is_notice;
    if ((requests[type].roles >> call->role & 1) == 0)
        return FAIL(err, ERROR_DENIED, "%s may not %s",
                    call->role == ROLE_UNKNOWN ? "a peer from outside the cluster" : "this role",
                    requests[type].action);
    admin_note_activity(node, call->link);
    put_reply_header(&call->reply, &call->message);
    return requests[type].serve(node, call, err);
}

static void receive_request(struct node *node, link_id link, const struct id *peer,
                            struct span bytes)
{
    struct error err;
    struct inbound_request call = {
        .link = link,
        .pin = *peer,
        .role = keyring_role(&node->ring, peer),
        .node = roster_find_pin(&node->ring.roster, peer),
    };
    if (!message_parse(bytes, &call.message, &err) || !serve(node, &call, &err)) {
        char name[PEER_NAME_SIZE];
        keyring_describe(&node->ring, peer, name);
        node_log(node, LOG_LEVEL_REFUSAL, "refused %s: %s", name, err.text);
        keyring_report(&node->ring, &(struct node_event){EVENT_REFUSAL, .peer = name,
                                                         .from_stranger = call.role == ROLE_UNKNOWN,
                                                         .error = &err});
        put_refusal(&call.reply, &call.message, &err);
    }
    if (!call.unanswered)
        node_send(node, link, &call.reply);
    buffer_free(&call.reply);
}

static bool take_reply(struct node *node, unsigned peer, struct message *reply, struct error *err)
{
    if (!message_is_granted(reply, err))
        return false;
    if (reply->type == MESSAGE_ROSTER)
        return merge_take_roster(node, peer, reply, err);
    if (!mesh_is_open(node, peer))
        return FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster");
    switch (reply->type) {
    case MESSAGE_HELLO:
        return mesh_take_welcome(node, peer, reply, err);
    case MESSAGE_POLL:
        return poll_take_page(node, peer, reply, err);
    case MESSAGE_FETCH:
        return lifecycle_take_record(node, reply, err);
    default:
        return FAIL(err, ERROR_MALFORMED, "it sent a reply that was not asked for");
    }
}

void node_receive(struct node *node, link_id link, const struct id *peer, struct span bytes,
                  millis now)
{
    node->now = now;
    unsigned dialled = mesh_dialled_node(node, link);
    struct message message;
    struct error err;
    bool parsed = message_parse(bytes, &message, &err);
    if (dialled != 0) {
        /* The reply may change the roster, and with it the link. */
        if (!(parsed && take_reply(node, dialled, &message, &err)) &&
            mesh_dialled_node(node, link) == dialled)
            mesh_fail(node, dialled, err.text);
    } else if (!parsed || message.kind == KIND_REQUEST) {
        receive_request(node, link, peer, bytes);
    }
}

void node_link_opened(struct node *node, link_id link, const struct id *peer, millis now)
{
    node->now = now;
    mesh_link_opened(node, link, peer);
}

void node_link_closed(struct node *node, link_id link, const char *why, millis now)
{
    node->now = now;
    admin_link_closed(node, link);
    if (node->keygen.admin_link == link)
        keygen_forget(&node->keygen);
    mesh_link_closed(node, link, why);
}

millis node_tick(struct node *node, millis now)
{
    node->now = now;
    node->wake_at = NEVER;
    merge_tick(node);
    run_tick(node);
    lifecycle_tick(node);
    poll_tick(node);
    pass_tick(node);
    keygen_tick(node);
    admin_tick(node);
    suspects_tick(node);
    ticket_queue_tick(node);
    refill_tick(node);
    mesh_tick(node);
    return node->wake_at;
}
