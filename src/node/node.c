#include "node/node.h"

#include "crypto/random.h"
#include "node/admin.h"
#include "node/backup.h"
#include "node/config/gossip.h"
#include "node/config/merge.h"
#include "node/config/notes.h"
#include "node/config/pages.h"
#include "node/config/rights.h"
#include "node/epochs/lifecycle.h"
#include "node/epochs/reshare_leader.h"
#include "node/peers/link_keys.h"
#include "node/peers/mesh.h"
#include "node/peers/successor.h"
#include "node/peers/suspects.h"
#include "node/presign/reserve.h"
#include "node/roles.h"
#include "node/runs/donations.h"
#include "node/runs/heal.h"
#include "node/runs/keygen.h"
#include "node/signing/use_job.h"

#include <stdlib.h>

#define USERS (AS_CLIENT | AS_ADMIN | AS_ISSUER | AS_TESTER)
#define READERS (AS_CRON | AS_ADMIN | AS_INCOMING_ADMIN | AS_ISSUER)

static const struct signer_ops *const signers[] = {
    [FAMILY_RSA] = &rsa_signer,
    [FAMILY_EC] = &ecdsa_signer,
    [FAMILY_ED25519] = &ed25519_signer,
};
_Static_assert(COUNT_OF(signers) == FAMILY_COUNT, "every key type needs a signer");

static bool serve_deferred_use(struct node *node, struct inbound_request *call, struct error *err)
{
    struct use_request use;
    if (!use_job_parse(&call->message, &call->pin, &use, err))
        return false;
    const struct signer_ops *signer = signers[operation_family(use.request.operation)];
    reader_require(&call->message.body, signer->defer != NULL);
    return signer->defer != NULL ? signer->defer(node, call, &use, err)
                                 : message_done(&call->message, err);
}

static bool serve_history(struct node *node, struct inbound_request *call, struct error *err)
{
    if (!message_done(&call->message, err))
        return false;
    suspects_tick(node);
    put_u64(&call->reply, (uint64_t)(node->now - node->started_at));
    FOR_EACH_NODE (i, node_peers(node)) {
        /* These name keys, and an issuer is told only of its own. */
        if (call->role != ROLE_ISSUER) {
            put_donations(&call->reply, node, i);
            put_accusations(&call->reply, node, i);
        }
        if (set_has(node->alarms[ALARM_LINK], i))
            put_note(&call->reply, &(struct note){.kind = NOTE_LINK_ALARM, .node = i});
        if (set_has(node->alarms[ALARM_POLICY_FORK], i))
            put_note(&call->reply, &(struct note){.kind = NOTE_POLICY_FORK, .node = i});
    }
    put_stock_notes(node, call);
    put_note(&call->reply, &(struct note){NOTE_VERSION, node->self, .name = HERMES_VERSION});
    return true;
}

static const struct {
    const char *action;
    standing allowed;
    bool (*serve)(struct node *node, struct inbound_request *call, struct error *err);
    bool is_notice; /* never answered, not even with a refusal */
} requests[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_ROSTER] = {"offer a roster", AS_ANYONE, merge_serve_roster, false},
    [MESSAGE_USE] = {"use a key", USERS, serve_deferred_use, false},
    [MESSAGE_POLL] = {"poll", AS_NODE | READERS, pages_serve_poll, false},
    [MESSAGE_FETCH] = {"fetch a record", AS_NODE | READERS, lifecycle_serve_fetch, false},
    [MESSAGE_HINT] = {"hint", AS_NODE, mesh_serve_hint, true},
    [MESSAGE_HELLO] = {"join the mesh", AS_NODE, mesh_serve_hello, false},
    [MESSAGE_LOCK] = {"lock", AS_ADMIN, admin_serve_lock, false},
    [MESSAGE_STORE] = {"change the config", AS_ADMIN | AS_ISSUER, admin_serve_store, false},
    [MESSAGE_DEAL] = {"deal", AS_QUORUM | AS_ISSUER, admin_serve_deal, false},
    [MESSAGE_PERMIT] = {"lift a limit", AS_QUORUM, admin_serve_permit, false},
    [MESSAGE_RESHARE] = {"ask for a reshare", AS_CRON | AS_ADMIN, pass_serve, false},
    [MESSAGE_RUN] = {"take part in a run", AS_NODE, run_serve, true},
    [MESSAGE_GENERATE] = {"generate a key", AS_QUORUM | AS_ISSUER, keygen_serve, false},
    [MESSAGE_HISTORY] = {"read the history", READERS, serve_history, false},
    [MESSAGE_POLICY] = {"offer a policy", AS_ANYONE, merge_serve_policy, false},
    [MESSAGE_PROPOSE] = {"propose a policy", AS_ANYONE, merge_serve_proposal, false},
    [MESSAGE_MANIFEST] = {"exchange a manifest", AS_NODE | READERS, merge_serve_page, false},
    [MESSAGE_QUORUM] = {"show a quorum", AS_ADMIN, rights_serve_quorum, false},
    [MESSAGE_LINK_KEY] = {"prove a link key", AS_NODE, link_keys_serve, false},
    [MESSAGE_BACKUP] = {"make a backup", AS_CRON | AS_ADMIN, backup_serve, false},
    [MESSAGE_USE_AS] = {"use a key", USERS, serve_deferred_use, false},
    [MESSAGE_LOOKUP] = {"poll", READERS, pages_serve_lookup, false},
    [MESSAGE_ROSTER_NOTES] = {"read the notes on rosters", READERS, notes_serve, false},
    [MESSAGE_UPDATED] = {"report an updated key file", AS_CLIENT, notes_serve_update, false},
};

struct keyring *node_keyring(struct node *node)
{
    return &node->ring;
}

void node_set_protection(struct node *node, unsigned protection)
{
    node->protection = protection;
}

struct node *node_new(const struct credentials *credentials, const struct node_network *network,
                      const struct node_storage *storage, const struct node_limits *limits,
                      millis now, millis date, struct error *err)
{
    struct node *node = calloc(1, sizeof(*node));
    if (node == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    node->network = *network;
    node->storage = *storage;
    node->limits = *limits;
    node->pin = credentials->identity.pin;
    node->self = roster_find_pin(&credentials->roster, &node->pin);
    node->now = now;
    node->date_offset = date - now;
    keyring_init(&node->ring, &credentials->chain.cluster, signers);
    node->ring.self = node->self;
    node->runs.protocols[RUN_RESHARE] = &reshare_protocol;
    node->runs.protocols[RUN_HEAL] = &heal_protocol;
    node->runs.protocols[RUN_KEYGEN] = &keygen_protocol;
    for (size_t family = FAMILY_FIRST; family < FAMILY_COUNT; family++)
        node->runs.protocols[signers[family]->run_kind] = signers[family]->protocol;
    TAILQ_INIT(&node->ticket_queue.waiters);
    node->ring.news.is_chain_unsaved = credentials->chain.newest != NULL;
    if ((random_bytes(&node->boot, sizeof(node->boot)) || FAIL_RANDOM(err)) &&
        chain_copy(&node->ring.chain, &credentials->chain, err) &&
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
    for (size_t family = FAMILY_FIRST; family < FAMILY_COUNT; family++) {
        if (signers[family]->stop != NULL)
            signers[family]->stop(node);
    }
    runs_free(node);
    link_keys_free(node);
    mesh_free(&node->mesh);
    roster_notes_free(&node->notes);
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
    merge_save_policies(node);
    merge_drop_ended(node);
    merge_save_pending(node);
    node_poll_soon(node);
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
    if (!rights_check(node, call, requests[type].allowed, requests[type].action, err))
        return false;
    admin_note_activity(node, call->link);
    if (type == MESSAGE_RUN)
        reserve_note_version(node, call->node, call->speaks_v2);
    put_reply_header(&call->reply, &call->message);
    return requests[type].serve(node, call, err);
}

static void receive_request(struct node *node, link_id link, const struct link_peer *peer,
                            struct span bytes)
{
    struct error err;
    struct inbound_request call = {
        .link = link,
        .pin = peer->pin,
        .exporter = peer->exporter,
        .speaks_v2 = peer->speaks_v2,
        .role = keyring_role(&node->ring, &peer->pin),
        .node = roster_find_pin(&node->ring.roster, &peer->pin),
    };
    if (!message_parse(bytes, &call.message, &err) || !serve(node, &call, &err)) {
        char name[PEER_NAME_SIZE];
        keyring_describe(&node->ring, &peer->pin, name);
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

static bool take_reply(struct node *node, unsigned peer, link_id link, struct message *reply,
                       struct error *err)
{
    if (!message_is_granted(reply, err))
        return false;
    if (reply->type == MESSAGE_ROSTER)
        return merge_take_roster(node, peer, reply, err);
    if (reply->type == MESSAGE_POLICY)
        return merge_take_policy(node, peer, link, reply, err);
    if (!mesh_is_open(node, peer))
        return FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster");
    switch (reply->type) {
    case MESSAGE_HELLO:
        return mesh_take_welcome(node, peer, reply, err);
    case MESSAGE_LINK_KEY:
        return link_keys_take_reply(node, peer, reply, err);
    case MESSAGE_POLL:
        return gossip_take_page(node, peer, reply, err);
    case MESSAGE_MANIFEST:
        return merge_take_page(node, peer, reply, err);
    case MESSAGE_FETCH:
        return lifecycle_take_record(node, peer, reply, err);
    default:
        return FAIL(err, ERROR_MALFORMED, "it sent a reply that was not asked for");
    }
}

static void tell_signers(struct node *node, unsigned witness, node_set lost)
{
    for (size_t family = FAMILY_FIRST; family < FAMILY_COUNT; family++) {
        if (signers[family]->peers_lost != NULL)
            signers[family]->peers_lost(node, witness, lost);
    }
}

/* It follows every event too, so that a break never ends a run that began after it. */
static void drain_signals(struct node *node)
{
    struct node_signals *signals = &node->signals;
    gossip_follow_links(node);
    if (signals->broken != 0)
        run_peers_broke(node, signals->broken);
    FOR_EACH_NODE (i, signals->broken)
        tell_signers(node, node->self, node_bit(i));
    FOR_EACH_NODE (i, signals->hinted) {
        tell_signers(node, i, signals->lost_signers[i]);
        signals->lost_signers[i] = 0;
    }
    signals->broken = signals->hinted = 0;
}

/* A dealer stores or proposes what is new. What it only offers was decided before. */
static bool brings_missed_changes(const struct node *node, unsigned dialled, const struct id *pin,
                                  enum message_type type)
{
    unsigned sender = dialled != 0 ? dialled : roster_find_pin(&node->ring.roster, pin);
    return sender != 0 ? !gossip_is_in_step(node, sender)
                       : type == MESSAGE_ROSTER || type == MESSAGE_POLICY;
}

void node_receive(struct node *node, link_id link, const struct link_peer *peer, struct span bytes,
                  millis now)
{
    node->now = now;
    unsigned dialled = mesh_dialled_node(node, link);
    struct message message;
    struct error err;
    bool parsed = message_parse(bytes, &message, &err);
    node->is_catching_up = parsed && brings_missed_changes(node, dialled, &peer->pin, message.type);
    if (dialled != 0) {
        /* The reply may change the roster, and with it the link. */
        if (!(parsed && take_reply(node, dialled, link, &message, &err)) &&
            mesh_dialled_node(node, link) == dialled)
            mesh_fail(node, dialled, err.text);
    } else if (!successor_receive(node, link, bytes) && (!parsed || message.kind == KIND_REQUEST)) {
        receive_request(node, link, peer, bytes);
    }
    node->is_catching_up = false;
    drain_signals(node);
}

void node_link_opened(struct node *node, link_id link, const struct link_peer *peer, millis now)
{
    node->now = now;
    unsigned dialled = mesh_dialled_node(node, link);
    if (dialled != 0 && peer->speaks_v2)
        node->speakers_of_v2 |= node_bit(dialled);
    else if (dialled != 0)
        node->speakers_of_v2 &= ~node_bit(dialled);
    mesh_link_opened(node, link, peer);
    drain_signals(node);
}

void node_link_closed(struct node *node, link_id link, const char *why, millis now)
{
    node->now = now;
    keyring_forget_link(&node->ring, link);
    admin_link_closed(node, link);
    if (node->keygen.admin_link == link)
        keygen_forget(&node->keygen);
    mesh_link_closed(node, link, why);
    drain_signals(node);
}

static void retry_writes(struct node *node)
{
    struct error err;
    if (!node->write_failed || !node_is_due(node, node->retry_writes_at))
        return;
    node->retry_writes_at = node->now;
    if (node->storage.try_write(node->storage.context, &err)) {
        merge_save_policies(node);
        merge_save_pending(node);
    } else {
        node->retry_writes_at = node->now + WRITE_RETRY_PERIOD;
    }
    if (node_is_due(node, node->retry_writes_at)) {
        node->write_failed = false;
        node_log(node, LOG_LEVEL_EVENT, "the state directory can be written again");
    }
}

millis node_tick(struct node *node, millis now)
{
    node->now = now;
    node->wake_at = NEVER;
    retry_writes(node);
    run_tick(node);
    lifecycle_tick(node);
    gossip_tick(node);
    drain_signals(node);
    pass_tick(node);
    keygen_tick(node);
    admin_tick(node);
    notes_tick(node);
    suspects_tick(node);
    for (size_t family = FAMILY_FIRST; family < FAMILY_COUNT; family++) {
        if (signers[family]->tick != NULL)
            signers[family]->tick(node);
    }
    link_keys_tick(node);
    mesh_tick(node);
    drain_signals(node);
    return node->wake_at;
}
