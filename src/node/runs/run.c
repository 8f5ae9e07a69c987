#include "node/runs/run.h"

#include "crypto/context.h"
#include "crypto/hash.h"
#include "crypto/random.h"
#include "node/peers/mesh.h"

#include <stdlib.h>

/* Far above an honest leader's 8 reshares, 16 heals and 16 batches. */
#define RUNS_PER_OPENER_MAX 128

void run_spans(const struct buffer buffers[static NODE_SLOTS], struct span spans[static NODE_SLOTS])
{
    for (size_t i = 0; i < NODE_SLOTS; i++)
        spans[i] = buffer_span(&buffers[i]);
}

unsigned run_count(const struct node *node, enum run_kind kind, const struct id *key_id)
{
    unsigned count = 0;
    FOR_EACH_RUN (run, node) {
        const struct descriptor *descriptor = &run->descriptor;
        count += descriptor->kind == kind &&
                 (key_id != NULL ? id_compare_var(&descriptor->key_id, key_id) == 0
                                 : descriptor->initiator == node->self);
    }
    return count;
}

static void run_free(struct run *run)
{
    for (size_t i = 0; i < NODE_SLOTS; i++) {
        for (size_t round = 0; round <= ROUNDS_MAX; round++)
            buffer_free(&run->inbox[round][i]);
        buffer_free(&run->kept[i]);
    }
    record_release(run->record);
    buffer_free(&run->share);
    buffer_free(&run->state);
    buffer_free(&run->encoded);
    wipe(run, sizeof(*run));
    free(run);
}

void runs_free(struct node *node)
{
    FOR_EACH_RUN (run, node)
        run_free(run);
}

static void end(struct node *node, struct run *run)
{
    struct node_key *key = keyring_key(&node->ring, &run->descriptor.key_id);
    if (key != NULL && run->begun && !run->protocol->is_frequent)
        mesh_end_run(node, key, descriptor_parties(&run->descriptor));
    node->runs.ended[node->runs.ended_count++ % ENDED_RUNS_KEPT] = run->id;
    LIST_REMOVE(run, in_node);
    run_free(run);
}

void run_send(struct node *node, struct run *run, node_set receivers, unsigned round,
              struct span payload)
{
    if (set_has(receivers, node->self) && round <= ROUNDS_MAX) {
        put_span(&run->inbox[round][node->self], payload);
        run->arrived[round] |= node_bit(node->self);
    }
    struct buffer message = {0};
    put_request_header(&message, MESSAGE_RUN, 0);
    put_blob(&message, buffer_span(&run->encoded));
    put_u8(&message, round);
    put_span(&message, payload);
    bool is_plain = run->protocol->is_frequent || round == ROUND_GIVEN_UP;
    FOR_EACH_NODE (i, message.failed ? 0 : receivers & node_peers(node))
        mesh_send_secret(node, i, is_plain ? CARGO_PLAIN : CARGO_RENEWED, buffer_span(&message));
    buffer_free(&message);
}

static void send_notice(struct node *node, struct run *run, node_set receivers,
                        const struct error *why, struct blame blame)
{
    struct buffer payload = {0};
    put_error(&payload, why);
    if (blame.blamed != 0) {
        put_u16(&payload, blame.blamed);
        put_u8(&payload, blame.is_hearsay);
    }
    run_send(node, run, receivers, ROUND_GIVEN_UP, buffer_span(&payload));
    buffer_free(&payload);
}

/* A heal's target says nothing: whether it accepted shows only when it reports the epoch. */
static void abort_run(struct node *node, struct run *run, const struct error *why, bool tell_others)
{
    const struct descriptor *descriptor = &run->descriptor;
    const struct node_key *key = keyring_key(&node->ring, &descriptor->key_id);
    if (!run->protocol->is_frequent || why->code != ERROR_CONFLICT)
        node_log(node, LOG_LEVEL_REFUSAL, "key %s: a %s for node %s is aborted: %s",
                 key != NULL ? key->entry.name : "?", run->protocol->name,
                 node_name(node, descriptor->initiator), why->text);
    const struct blame blame = {node->self, run->blamed, false};
    if (tell_others && set_has(descriptor->members, node->self))
        send_notice(node, run, descriptor_parties(descriptor), why, blame);
    if (descriptor->initiator == node->self && run->blamed != 0 && run->protocol->blame != NULL)
        run->protocol->blame(node, descriptor, &run->id, blame);
    if (descriptor->initiator == node->self)
        run->protocol->failed(node, descriptor, &run->id, why);
    end(node, run);
}

/* A sibling of the adopted epoch may still outrank it. Any older share must leave memory. */
static bool is_outdated(const struct node_key *key, const struct run *run)
{
    return run->record != NULL && !key_may_use(key, &run->record->epoch) &&
           !(run->descriptor.kind == RUN_RESHARE &&
             id_equal(&key->adopted->fields.parent, &run->record->epoch.id));
}

/* Under a policy it covers that too, so that nodes on different forks run nothing together. */
static bool hash_roster(const struct node *node, struct id *hash, struct error *err)
{
    const struct id parts[] = {node->ring.roster_entry->hash, *chain_hash(&node->ring.chain)};
    *hash = parts[0];
    return chain_version(&node->ring.chain) == 0 ||
           hash_in_domain("hermes roster and policy",
                          (struct span){(const uint8_t *)parts, sizeof(parts)}, hash) ||
           FAIL_OPENSSL(err, "hash");
}

/* Finds the run's key, and checks that the run still fits this node's newest config and epoch. */
static bool check_context(const struct node *node, const struct run *run, struct node_key **key,
                          struct error *err)
{
    const struct descriptor *descriptor = &run->descriptor;
    struct id roster_hash;
    if (!hash_roster(node, &roster_hash, err))
        return false;
    if (!id_equal(&descriptor->roster_hash, &roster_hash) ||
        !set_within(descriptor_parties(descriptor), node->ring.roster.nodes))
        return FAIL(err, ERROR_CONFLICT, "the nodes' rosters %sdiffer",
                    chain_version(&node->ring.chain) > 0 ? "or policies " : "");
    if (!id_equal(&descriptor->boots[node->self], &node->boot))
        return FAIL(err, ERROR_CONFLICT, "it has restarted");
    if (run->protocol->is_frequent && (run->broken & descriptor->members) != 0)
        return FAIL(err, ERROR_UNREACHABLE, "the link to a member broke");
    if (run->protocol->has_no_key)
        return true;
    *key = keyring_key(&node->ring, &descriptor->key_id);
    if (*key == NULL || !id_equal(&descriptor->key_entry_hash, &(*key)->item->entry->hash))
        return FAIL(err, ERROR_CONFLICT, "the nodes' entries for the key differ");
    return !is_outdated(*key, run) || FAIL(err, ERROR_CONFLICT, "a higher epoch has been adopted");
}

bool run_take_share(const struct node_key *key, struct run *run, struct error *err)
{
    const struct held_share *held = key_held_share(key, &run->descriptor.epoch_id);
    if (held == NULL || !key_may_use(key, &held->record->epoch))
        return FAIL(err, ERROR_NO_SHARE, "it does not hold the epoch");
    run->record = record_retain(held->record);
    put_idle_secret(&run->share, &held->share);
    return !run->share.failed || FAIL_MEMORY(err);
}

node_set run_missing_senders(const struct node *node, const struct run *run)
{
    if (run->round > ROUNDS_MAX || run->resume_at != 0)
        return 0;
    return run->protocol->senders(node, run, run->round) & ~run->arrived[run->round];
}

/* A message that this node had no memory for must not be blamed on its sender. */
static bool kept_whole_round(const struct run *run, struct error *err)
{
    FOR_EACH_NODE (i, ALL_NODES) {
        if (run->inbox[run->round][i].failed)
            return FAIL_MEMORY(err);
    }
    return true;
}

/* Takes every step that is possible. The run may be gone afterwards. */
static void advance(struct node *node, struct run *run)
{
    struct error err;
    struct node_key *key = NULL;
    bool ok = check_context(node, run, &key, &err);
    while (ok && !run->done && run->resume_at == 0 && run->round <= ROUNDS_MAX &&
           run_missing_senders(node, run) == 0) {
        ok = kept_whole_round(run, &err) && run->protocol->step(node, key, run, &err);
        run->round++;
    }
    if (ok && run->resume_at != 0 && node_is_due(node, run->resume_at))
        ok = run->protocol->resume(node, key, run, &err);
    if (!ok)
        abort_run(node, run, &err, true);
    else if (run->done)
        end(node, run);
}

static bool hash_descriptor(struct span encoded, struct id *id, struct error *err)
{
    return hash_in_domain("hermes run descriptor", encoded, id) || FAIL_OPENSSL(err, "hash");
}

static struct run *run_new(struct node *node, const struct descriptor *descriptor, unsigned opener,
                           struct error *err)
{
    struct run *run = calloc(1, sizeof(*run));
    if (run == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    run->descriptor = *descriptor;
    run->protocol = node->runs.protocols[descriptor->kind];
    run->opener = opener;
    run->started_at = run->heard_at = node->now;
    run->round = 1;
    put_descriptor(&run->encoded, descriptor);
    if ((run->encoded.failed && !FAIL_MEMORY(err)) ||
        !hash_descriptor(buffer_span(&run->encoded), &run->id, err)) {
        run_free(run);
        return NULL;
    }
    LIST_INSERT_HEAD(&node->runs.active, run, in_node);
    return run;
}

static bool begin(struct node *node, struct run *run, struct error *err)
{
    struct node_key *key = NULL;
    if (!check_context(node, run, &key, err))
        return false;
    if (!run->protocol->is_frequent)
        mesh_renew(node, key, descriptor_parties(&run->descriptor));
    run->begun = true;
    return run->protocol->begin(node, key, run, err);
}

bool run_launch(struct node *node, struct node_key *key, struct descriptor *descriptor,
                struct id *run_id, struct error *err)
{
    if (key != NULL) {
        descriptor->key_id = key->entry.id;
        descriptor->key_entry_hash = key->item->entry->hash;
    }
    if (!hash_roster(node, &descriptor->roster_hash, err))
        return false;
    descriptor->initiator = node->self;
    FOR_EACH_NODE (i, descriptor_parties(descriptor))
        descriptor->boots[i] = i == node->self ? node->boot : node->peers.boot[i];
    if (!random_bytes(&descriptor->nonce, sizeof(descriptor->nonce)))
        return FAIL_RANDOM(err);
    struct run *run = run_new(node, descriptor, node->self, err);
    if (run == NULL)
        return false;
    *run_id = run->id;
    if (!begin(node, run, err)) {
        end(node, run);
        return false;
    }
    if (!set_has(descriptor->members, node->self))
        run_send(node, run, descriptor->members, ROUND_INVITE, NO_BYTES);
    node_wake_now(node);
    return true;
}

struct run *run_find(const struct node *node, const struct id *run_id)
{
    FOR_EACH_RUN (run, node) {
        if (id_compare_var(&run->id, run_id) == 0)
            return run;
    }
    return NULL;
}

static bool has_ended(const struct runs *runs, const struct id *id)
{
    for (size_t i = 0; i < runs->ended_count && i < ENDED_RUNS_KEPT; i++) {
        if (id_compare_var(&runs->ended[i], id) == 0)
            return true;
    }
    return false;
}

static bool has_room_for(const struct node *node, unsigned opener, struct error *err)
{
    unsigned count = 0;
    FOR_EACH_RUN (run, node)
        count += run->opener == opener;
    return count < RUNS_PER_OPENER_MAX || FAIL(err, ERROR_BUSY, "it has started too many runs");
}

/* While secret memory is scarce, no peer's waiting messages may take more than its part. */
static bool has_memory_for(const struct node *node, unsigned sender, size_t len, struct error *err)
{
    if (!node->limits.is_scarce())
        return true;
    FOR_EACH_RUN (run, node) {
        for (size_t round = 1; round <= ROUNDS_MAX; round++)
            len += run->inbox[round][sender].len;
    }
    return len <= node->limits.run_bytes / set_size(node->ring.roster.nodes) ||
           FAIL(err, ERROR_BUSY, "it has too little secret memory for more from node %s",
                node_name(node, sender));
}

static void take_payload(struct node *node, struct run *run, unsigned sender, unsigned round,
                         struct span payload)
{
    struct error why;
    bool begins =
        !run->begun && (!run->protocol->is_frequent || sender == run->descriptor.initiator);
    if ((begins && !begin(node, run, &why)) || !has_memory_for(node, sender, payload.len, &why)) {
        abort_run(node, run, &why, true);
        return;
    }
    if (round == ROUND_INVITE)
        return;
    if (round > ROUNDS_MAX || round < run->round || round > run->round + 1 ||
        payload.len > run->protocol->payload_max ||
        !set_has(run->protocol->senders(node, run, round) & ~run->arrived[round], sender)) {
        error_set(&why, ERROR_MALFORMED,
                  "node %s sent a duplicate, oversized or unexpected message",
                  node_name(node, sender));
        run->blamed = node_bit(sender);
        abort_run(node, run, &why, true);
        return;
    }
    put_span(&run->inbox[round][sender], payload);
    run->arrived[round] |= node_bit(sender);
    run->heard_at = node->now;
    advance(node, run);
}

/*
 * The initiator hears of it even after its own part is over, when `run` is NULL. Members pass it
 * on, since a cheat may have told only them.
 */
static void take_notice(struct node *node, struct run *run, const struct descriptor *descriptor,
                        const struct id *id, unsigned sender, struct span payload)
{
    const struct run_protocol *protocol = node->runs.protocols[descriptor->kind];
    struct error why;
    struct reader in = reader_of(payload);
    get_error(&in, &why);
    why.code = why.code != ERROR_NONE ? why.code : ERROR_MALFORMED;
    error_prefix(&why, "node %s", node_name(node, sender));
    struct blame blame = {.witness = sender, .blamed = get_u16(&in)};
    blame.is_hearsay = get_bool(&in);

    if (protocol->blame != NULL && descriptor->initiator == node->self)
        protocol->blame(node, descriptor, id, blame);
    else if (protocol->blame != NULL && sender != descriptor->initiator)
        send_notice(node, run, node_bit(descriptor->initiator), &why,
                    (struct blame){node->self, node_bit(sender), true});
    if (run == NULL)
        protocol->failed(node, descriptor, id, &why);
    else if (run->begun)
        abort_run(node, run, &why, false);
    else
        end(node, run);
}

/* Any party's message opens the run, since the leader's need not be the first to arrive. */
static bool take_first_message(struct node *node, const struct descriptor *descriptor,
                               unsigned sender, unsigned round, struct span payload,
                               struct error *err)
{
    struct run *run =
        has_room_for(node, sender, err) ? run_new(node, descriptor, sender, err) : NULL;
    if (run == NULL)
        return false;
    if (round == ROUND_GIVEN_UP)
        take_notice(node, run, descriptor, &run->id, sender, payload);
    else
        take_payload(node, run, sender, round, payload);
    return true;
}

static bool take_message(struct node *node, unsigned sender, struct message *message,
                         struct error *err)
{
    struct descriptor descriptor;
    struct id id;
    struct span encoded = get_blob(&message->body);
    unsigned round = get_u8(&message->body);
    struct span payload = get_rest(&message->body);
    if (!message_done(message, err) || !descriptor_decode(&descriptor, encoded, err) ||
        !hash_descriptor(encoded, &id, err))
        return false;
    if (!set_within(node_bit(sender) | node_bit(node->self), descriptor_parties(&descriptor)))
        return FAIL(err, ERROR_DENIED, "it sent a message of a run that is not between the two");

    struct run *run = run_find(node, &id);
    bool is_initiator = descriptor.initiator == node->self;
    if (round == ROUND_GIVEN_UP && (run != NULL || is_initiator)) {
        take_notice(node, run, &descriptor, &id, sender, payload);
    } else if (run != NULL) {
        take_payload(node, run, sender, round, payload);
    } else if (!is_initiator && !has_ended(&node->runs, &id)) {
        return take_first_message(node, &descriptor, sender, round, payload, err);
    }
    return true;
}

static void take_released_messages(struct node *node)
{
    struct buffer released = node->mesh.released;
    struct reader in = reader_of(buffer_span(&released));
    node->mesh.released = (struct buffer){0};
    while (!released.failed && reader_has_more(&in)) {
        struct error err;
        unsigned sender = get_u8(&in);
        struct message message = {.type = MESSAGE_RUN, .body = reader_of(get_blob(&in))};
        if (!take_message(node, sender, &message, &err))
            node_log(node, LOG_LEVEL_REFUSAL, "refused node %s: %s", node_name(node, sender),
                     err.text);
    }
    buffer_free(&released);
}

bool run_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    bool is_held = false;
    if (!mesh_admit_secret(node, call, &is_held, err))
        return false;
    take_released_messages(node);
    return is_held || take_message(node, call->node, &call->message, err);
}

void run_peers_broke(struct node *node, node_set peers)
{
    FOR_EACH_RUN (run, node)
        run->broken |= peers;
}

/* A renewal needs a write at both ends, and without one a secret will neither go nor come. */
static bool can_renew(struct node *node, struct run *run, struct error *err)
{
    char names[NAME_LIST_SIZE];
    if (run->protocol->is_frequent || !chain_has_link_keys(&node->ring.chain) ||
        run_missing_senders(node, run) == 0)
        return true;
    if (node->write_failed)
        return FAIL(err, ERROR_STORAGE, "it cannot write its state directory");
    run->blamed = node->mesh.unsent & descriptor_parties(&run->descriptor);
    return run->blamed == 0 || FAIL(err, ERROR_UNREACHABLE, "the link key of %s was not renewed",
                                    roster_names(&node->ring.roster, run->blamed, names));
}

static bool is_alive(struct node *node, struct run *run, struct error *err)
{
    char names[NAME_LIST_SIZE];
    node_set missing = run_missing_senders(node, run);
    FOR_EACH_NODE (i, missing & node_peers(node)) {
        if (mesh_has_link(node, i))
            continue;
        run->blamed = node_bit(i);
        return FAIL(err, ERROR_UNREACHABLE, "node %s is unreachable", node_name(node, i));
    }
    if (missing == 0 || !node_is_due(node, run->heard_at + mesh_silence_max(node)))
        return true;
    run->blamed = missing;
    return FAIL(err, ERROR_TIMEOUT, "nothing came from %s",
                roster_names(&node->ring.roster, missing, names));
}

void run_tick(struct node *node)
{
    take_released_messages(node);
    FOR_EACH_RUN (run, node) {
        struct error err;
        if (is_alive(node, run, &err) && can_renew(node, run, &err))
            advance(node, run);
        else
            abort_run(node, run, &err, true);
    }
    node->mesh.awaited = node->mesh.unsent = 0;
    FOR_EACH_RUN (run, node)
        node->mesh.awaited |= run_missing_senders(node, run);
}
