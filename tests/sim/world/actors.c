#include "world/actors.h"

#include "crypto/share_ops.h"
#include "world/client.h"
#include "world/policy.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

static const struct sim_family *const families[] = {[FAMILY_RSA] = &sim_family_rsa,
                                                    [FAMILY_EC] = &sim_family_ec,
                                                    [FAMILY_ED25519] = &sim_family_ed25519};
_Static_assert(COUNT_OF(families) == FAMILY_COUNT, "every key family needs a row");

static uint64_t next_generation(struct sim *sim)
{
    millis date = sim_date(sim) + sim->admin_date_offset;
    return sim->generation = (uint64_t)latest((millis)sim->generation + 1, date);
}

/* Frees the body. */
static void tell(struct sim *sim, node_set nodes, enum message_type type, struct buffer *body)
{
    FOR_EACH_NODE (i, nodes)
        sim_hang_up(sim, sim_admin_call(sim, i, type, buffer_span(body)));
    buffer_free(body);
}

void sim_publish(struct sim *sim, const struct entry *entry, node_set nodes)
{
    struct buffer body = {0};
    put_blob(&body, entry->encoded);
    tell(sim, nodes, MESSAGE_STORE, &body);
}

static void enrol(struct sim *sim, unsigned index)
{
    struct error err;
    struct sim_host *host = &sim->host[index];
    struct roster_node *listed = &sim->roster.node[index];
    sim_kill(sim, index);
    credentials_free(&host->credentials);
    host->credentials = (struct credentials){.role = ROLE_NODE};
    sim_require(chain_copy(&host->credentials.chain, &sim->chain, &err), &err);
    sim_require(identity_generate(&host->credentials.identity, &err), &err);
    (void)snprintf(listed->name, sizeof(listed->name), "n%u", index);
    memcpy(listed->address, host->address, sizeof(listed->address));
    listed->pin = host->credentials.identity.pin;
}

void sim_change_roster(struct sim *sim, node_set enrolled, node_set removed)
{
    struct error err;
    sim_trace(sim, "the admin enrols %#x and removes %#x", enrolled, removed);
    FOR_EACH_NODE (i, enrolled)
        enrol(sim, i);
    FOR_EACH_NODE (i, removed)
        sim->roster.node[i] = (struct roster_node){0};
    sim->roster.nodes = (sim->roster.nodes | enrolled) & ~removed;
    sim->roster.generation = next_generation(sim);
    free(sim->roster_entry);
    sim->roster_entry = sim_sign(sim, roster_sign(&sim->roster, &sim->admin, &err));
    FOR_EACH_NODE (i, enrolled) {
        struct credentials *credentials = &sim->host[i].credentials;
        credentials->roster = sim->roster;
        credentials->roster_entry = entry_parse(sim->roster_entry->encoded, &err);
        sim_require(credentials->roster_entry != NULL, &err);
    }
}

EVP_PKEY *sim_key_from_params(const char *type, OSSL_PARAM *params)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (context == NULL || EVP_PKEY_fromdata_init(context) != 1 ||
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, params) != 1)
        abort();
    EVP_PKEY_CTX_free(context);
    return key;
}

struct sim_key *sim_key_blank(struct sim *sim, enum key_family family)
{
    struct error err;
    sim_require(sim->key_count < SIM_KEYS_MAX || FAIL(&err, ERROR_ARGUMENT, "too many keys"), &err);
    struct sim_key *key = sim->keys[sim->key_count++] = sim_allocate(sizeof(*key));
    rng_fill(&key->id, sizeof(key->id));
    rng_fill(&key->client, sizeof(key->client));
    (void)snprintf(key->name, sizeof(key->name), "key%u", sim->key_count);
    key->family = families[family];
    const struct client_entry client = {.pin = key->client,
                                        .generation = next_generation(sim),
                                        .key_id = key->id,
                                        .name = "www",
                                        .rights = RIGHT_SIGN};
    key->client_entry = sim_sign(sim, client_entry_sign(&client, &sim->admin, &err));
    return key;
}

struct sim_key *sim_key_new(struct sim *sim, enum key_family family)
{
    struct error err;
    struct sim_key *key = sim_key_blank(sim, family);
    key->secret = key->family->generate();
    sim_require(put_public_key(&key->encoded, key->secret, &err) &&
                    public_key_decode(&key->public_key, buffer_span(&key->encoded), &err),
                &err);
    return key;
}

void sim_key_free(struct sim_key *key)
{
    EVP_PKEY_free(key->secret);
    buffer_free(&key->encoded);
    public_key_free(&key->public_key);
    record_release(key->deal);
    free(key->client_entry);
    free(key);
}

static struct record *record_deal(struct sim *sim, const struct sim_key *key,
                                  const struct scheme *scheme, const struct sharing *sharing)
{
    struct error err;
    struct key_entry described = {.id = key->id,
                                  .generation = next_generation(sim),
                                  .scheme = scheme,
                                  .threshold = sharing->threshold,
                                  .public_key = buffer_span(&key->encoded)};
    (void)snprintf(described.name, sizeof(described.name), "%s", key->name);
    struct entry *entry = sim_sign(sim, key_entry_sign(&described, &sim->admin, &err));
    const struct ledger_epoch *adopted = ledger_adopted(sim, &key->id);
    const struct record_fields fields = {
        .key_entry = entry,
        .roster_entry = sim->roster_entry,
        .number = adopted != NULL ? adopted->record->epoch.number + 1 : 1,
        .eligible = scheme->is_additive ? sharing->members : ALL_NODES,
        .members = sharing->members,
        .commitments = sharing->commitments,
    };
    struct record *record = record_build(&fields, &err);
    sim_require(record != NULL, &err);
    free(entry);
    return record;
}

void sim_send_deal(struct sim *sim, struct sim_key *key, const struct scheme *scheme,
                   const struct sharing *sharing, struct buffer shares[static NODE_SLOTS])
{
    sim_trace(sim, "the admin deals %s to %#x: %s with threshold %u", key->name, sharing->members,
              scheme->name, sharing->threshold);
    record_release(key->deal);
    key->deal = record_deal(sim, key, scheme, sharing);
    FOR_EACH_NODE (i, sharing->members) {
        struct buffer body = {0};
        put_blob(&body, buffer_span(&key->deal->encoded));
        put_nested(&body, &shares[i]);
        tell(sim, node_bit(i), MESSAGE_DEAL, &body);
    }
    sim_publish(sim, key->client_entry, sharing->members);
}

void sim_deal(struct sim *sim, struct sim_key *key, unsigned threshold, node_set members)
{
    struct error err;
    struct dealt dealt = {0};
    struct sharing sharing = {.key = &key->public_key, .threshold = threshold, .members = members};
    const struct scheme *scheme =
        scheme_choose(&key->public_key, set_size(sim->roster.nodes), threshold, &err);
    sim_require(scheme != NULL && share_ops_of(scheme)->deal(&sharing, key->secret, &dealt, &err),
                &err);
    sharing.commitments = buffer_span(&dealt.commitments);
    sim_send_deal(sim, key, scheme, &sharing, dealt.shares);
    dealt_free(&dealt);
}

struct sim_key *sim_split(struct sim *sim, enum key_family family, unsigned threshold)
{
    node_set members = sim_running(sim) & sim->roster.nodes;
    struct sim_key *key = sim_key_new(sim, family);
    sim_deal(sim, key, threshold, members);
    if (!sim_converges(sim, key, members))
        sim_fail(sim, "the nodes do not adopt the deal of %s", key->name);
    return key;
}

void sim_delete(struct sim *sim, struct sim_key *key, node_set nodes)
{
    struct error err;
    struct entry *tombstone =
        sim_sign(sim, tombstone_sign(&key->id, next_generation(sim), &sim->admin, &err));
    sim_trace(sim, "the admin deletes %s", key->name);
    key->deleted = true;
    sim_publish(sim, tombstone, nodes);
    free(tombstone);
}

void sim_permit(struct sim *sim, const struct sim_key *key, bool unsafe)
{
    struct buffer body = {0};
    put_u8(&body, unsafe);
    put_id(&body, &key->id);
    sim_trace(sim, "the admin lifts the limits of %s%s", key->name, unsafe ? ", unsafely" : "");
    tell(sim, sim->roster.nodes, MESSAGE_PERMIT, &body);
}

struct sim_call *sim_call_reshare(struct sim *sim, const struct sim_key *key, unsigned leader)
{
    struct buffer body = {0};
    for (unsigned i = 0; i < sim->key_count; i++) {
        if (key == NULL || key == sim->keys[i])
            put_id(&body, &sim->keys[i]->id);
    }
    sim_trace(sim, "cron asks n%u to reshare %s", leader, key != NULL ? key->name : "every key");
    struct sim_call *call =
        sim_call(sim, &sim->cron.pin, leader, MESSAGE_RESHARE, buffer_span(&body));
    buffer_free(&body);
    return call;
}

bool sim_await_verdict(struct sim *sim, struct sim_call *call, struct error *err)
{
    struct message reply;
    if (!sim_await(sim, call, &reply, err))
        return false;
    (void)get_id(&reply.body);
    get_error(&reply.body, err);
    return !reply.body.failed && err->code == ERROR_NONE;
}

bool sim_reshare(struct sim *sim, const struct sim_key *key, unsigned leader, struct error *err)
{
    struct sim_call *call = sim_call_reshare(sim, key, leader);
    bool granted = sim_await_verdict(sim, call, err);
    sim_hang_up(sim, call);
    return granted;
}

bool sim_signs(struct sim *sim, const struct sim_key *key, node_set nodes)
{
    struct sim_client *client = sim_client_new(sim, COMBINER_DEFAULTS);
    client->refusing = ALL_NODES & ~nodes;
    bool ok = sim_client_signs(client, key, 1);
    sim_client_free(client);
    return ok;
}

struct sim_call *sim_call_use(struct sim *sim, const struct id *pin, unsigned node,
                              const struct use_request *use)
{
    struct buffer body = {0};
    put_use_request(&body, use);
    struct sim_call *call = sim_call(sim, pin, node, MESSAGE_USE, buffer_span(&body));
    buffer_free(&body);
    return call;
}

static bool all_answered(struct sim_call *const calls[static NODE_SLOTS], node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        if (!calls[i]->closed && calls[i]->reply_count == 0)
            return false;
    }
    return true;
}

void sim_collect(struct sim *sim, struct sim_call *const calls[static NODE_SLOTS], node_set nodes,
                 struct use_reply replies[static NODE_SLOTS])
{
    SIM_RUN_UNTIL(sim, all_answered(calls, nodes), SIM_ANSWER_PATIENCE);
    FOR_EACH_NODE (i, nodes) {
        struct message reply;
        struct error err;
        if (calls[i]->reply_count > 0 && sim_await(sim, calls[i], &reply, &err))
            get_use_reply(&reply.body, &replies[i]);
        sim_hang_up(sim, calls[i]);
    }
}

void sim_ask(struct sim *sim, const struct sim_key *key, const struct use_request *use,
             node_set nodes, struct use_reply replies[static NODE_SLOTS])
{
    struct sim_call *calls[NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, nodes)
        calls[i] = sim_call_use(sim, &key->client, i, use);
    sim_collect(sim, calls, nodes, replies);
}

struct node_key *sim_node_key(const struct sim *sim, unsigned index, const struct sim_key *key)
{
    struct node *node = sim->host[index].node;
    return node != NULL ? keyring_key(node_keyring(node), &key->id) : NULL;
}

bool sim_converged(const struct sim *sim, const struct sim_key *key, node_set nodes)
{
    const struct ledger_epoch *adopted = ledger_adopted(sim, &key->id);
    if (adopted == NULL || !set_within(nodes, adopted->holders & adopted->adopters))
        return false;
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        if (at != adopted && (at->holders & nodes) != 0 && id_equal(&at->record->key.id, &key->id))
            return false;
    }
    return true;
}

bool sim_converges(struct sim *sim, const struct sim_key *key, node_set nodes)
{
    SIM_RUN_UNTIL(sim, sim_converged(sim, key, nodes), SIM_PATIENCE);
    return sim_converged(sim, key, nodes);
}
