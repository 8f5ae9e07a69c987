#include "world/client.h"

#include "combiner/conclude.h"
#include "crypto/key_family.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

/* Smaller than SIM_OPERATIONS_MAX, so that operations also wait for room. */
#define WINDOW 4

/* Files are kept in the order of first use. */
static unsigned file_index(const struct sim_client *client, const struct id *pin)
{
    unsigned index = 0;
    while (client->file[index].key != NULL && !id_equal(&client->file[index].key->client, pin))
        index++;
    return index;
}

/* An offer of the node's own roster stands for the TLS handshake: any reply opens the link. */
static void connect_as(struct sim_client *client, unsigned node, unsigned file)
{
    struct buffer offer = {0};
    put_blob(&offer, client->sim->host[node].credentials.roster_entry->encoded);
    client->link[node].call[file] = sim_call(client->sim, &client->file[file].key->client, node,
                                             MESSAGE_ROSTER, buffer_span(&offer));
    buffer_free(&offer);
}

static void look_up(void *context, unsigned node)
{
    ((struct sim_client *)context)->resolving |= node_bit(node);
}

static void dial(void *context, unsigned node, const struct identity *identity,
                 const struct endpoints *endpoints)
{
    struct sim_client *client = context;
    (void)identity;
    (void)endpoints; /* a simulated node never changes its address */
    client->dials++;
    client->link[node].is_refused = set_has(client->refusing, node);
    if (!set_has(client->refusing | client->silent, node))
        connect_as(client, node, 0);
}

static unsigned operations_on(const struct shared_link *link)
{
    unsigned count = 0;
    const struct sent_request *sent = NULL;
    TAILQ_FOREACH (sent, &link->sent, on_link)
        count += sent->op != NULL;
    return count;
}

static bool attach(void *context, unsigned node, const struct identity *identity,
                   struct attachment *attachment)
{
    (void)context;
    (void)node;
    *attachment = (struct attachment){.pin = identity->pin};
    return true;
}

static void send_request(void *context, unsigned node, const struct identity *sender,
                         struct buffer *bytes)
{
    struct sim_client *client = context;
    struct message message;
    struct attachment attachment;
    struct error err;
    unsigned file = sender != NULL ? file_index(client, &sender->pin) : 0;
    sim_require(message_parse(buffer_span(bytes), &message, &err), &err);
    if (message.type == MESSAGE_USE_AS) {
        get_attachment(&message.body, &attachment);
        file = file_index(client, &attachment.pin);
    }
    if (client->link[node].call[file] == NULL)
        connect_as(client, node, file);
    client->shared_sends += operations_on(&client->links.link[node]) > 0;
    sim_inject(client->sim, client->link[node].call[file]->link, buffer_span(bytes));
    buffer_free(bytes);
}

static void hang_up(void *context, unsigned node)
{
    struct sim_client *client = context;
    for (unsigned file = 0; file < SIM_KEYS_MAX; file++) {
        if (client->link[node].call[file] != NULL)
            sim_hang_up(client->sim, client->link[node].call[file]);
    }
    client->link[node] = (struct sim_client_link){0};
}

struct sim_client *sim_client_new(struct sim *sim, struct combiner_options options)
{
    struct error err;
    struct sim_client *client = sim_allocate(sizeof(*client));
    const struct credentials credentials = {
        .chain = sim->chain, .roster = sim->roster, .roster_entry = sim->roster_entry};
    sim_require(node_health_init(&client->health, &credentials, &err), &err);
    client->sim = sim;
    client->links =
        (struct link_set){.health = &client->health,
                          .network = {client, look_up, dial, attach, send_request, hang_up, NULL},
                          .options = options,
                          .window = WINDOW};
    core_reset(&client->links, 1);
    return client;
}

static void free_slot(struct sim_client *client, struct sim_operation *slot)
{
    client->in_flight -= slot->op != NULL;
    if (slot->op != NULL && !slot->op->is_over)
        core_cancel(slot->op);
    core_free_operation(slot->op);
    slot->op = NULL;
}

void sim_client_free(struct sim_client *client)
{
    for (unsigned file = 0; file < SIM_KEYS_MAX && client->file[file].key != NULL; file++) {
        for (unsigned n = 0; n < SIM_OPERATIONS_MAX; n++)
            free_slot(client, &client->file[file].slot[n]);
        core_key_free(&client->file[file].loaded);
    }
    link_set_close(&client->links, ALL_NODES);
    node_health_destroy(&client->health);
    free(client);
}

struct sim_key_file *sim_client_key_file(struct sim_client *client, const struct sim_key *key)
{
    struct error err;
    struct sim_key_file *file = &client->file[file_index(client, &key->client)];
    const struct ledger_epoch *adopted = ledger_adopted(client->sim, &key->id);
    if (file->key != NULL)
        return file;
    file->key = key;
    const struct key_entry entry = {
        .threshold = (adopted != NULL ? adopted->record : key->deal)->epoch.threshold,
        .public_key = buffer_span(&key->encoded),
    };
    file->loaded.grant =
        (struct key_grant){.key_id = key->id, .rights = RIGHT_SIGN, .identity.pin = key->client};
    memcpy(file->loaded.grant.key_name, key->name, sizeof(key->name));
    sim_require(core_key_init(&file->loaded, &entry, &err), &err);
    return file;
}

void sim_client_sign(struct sim_client *client, const struct sim_key *key, unsigned count)
{
    struct error err;
    struct sim_key_file *file = sim_client_key_file(client, key);
    if (link_set_expects_news(&client->links, client->sim->now))
        (void)sim_client_read(client);
    for (unsigned n = 0; n < SIM_OPERATIONS_MAX && count > 0; n++) {
        struct sim_operation *slot = &file->slot[n];
        if (slot->op != NULL)
            continue;
        rng_fill(slot->digest, sizeof(slot->digest));
        const struct request request = {.operation = key->family->operation,
                                        .input = SPAN_OF(slot->digest)};
        slot->op = core_prepare(&file->loaded, &request, &err);
        sim_require(slot->op != NULL, &err);
        slot->op->asks_all = client->checks_all;
        core_submit(&client->links, slot->op, client->sim->now);
        core_tick(&client->links, client->sim->now);
        client->in_flight++;
        count--;
    }
}

void sim_client_cancel(struct sim_client *client, const struct sim_key *key)
{
    struct sim_key_file *file = sim_client_key_file(client, key);
    unsigned n = 0;
    while (n + 1 < SIM_OPERATIONS_MAX && file->slot[n].op == NULL)
        n++;
    free_slot(client, &file->slot[n]);
    core_tick(&client->links, client->sim->now);
}

/* Gives the core one event of this connection. False if it has none. */
static bool deliver_from(struct sim_client *client, unsigned node, unsigned file)
{
    static const struct error closed = {ERROR_UNREACHABLE, "the connection was closed"};
    struct sim_client_link *link = &client->link[node];
    const struct sim_call *call = link->call[file];
    millis now = client->sim->now;
    if (call != NULL && link->read[file] < call->replies.len) {
        struct reader in = reader_of(buffer_span(&call->replies));
        bool is_handshake = get_span(&in, link->read[file]).len == 0;
        struct span message = get_blob(&in);
        link->read[file] = call->replies.len - in.rest.len;
        if (!is_handshake)
            core_receive(&client->links, node, message, now);
        else if (file == 0)
            core_opened(&client->links, node, &client->sim->host[node].credentials.identity.pin,
                        !set_has(client->released, node), now);
    } else if (link->is_refused || (call != NULL && call->closed)) {
        core_closed(&client->links, node, &closed, now);
    } else if (set_has(client->resolving, node)) {
        client->resolving &= ~node_bit(node);
        core_resolved(&client->links, node, client->links.roster.node[node].address,
                      &(struct endpoints){.count = 1}, now);
    } else {
        return false;
    }
    return true;
}

bool sim_client_read(struct sim_client *client)
{
    bool any = false;
    FOR_EACH_NODE (i, client->links.roster.nodes) {
        for (unsigned file = 0; file < SIM_KEYS_MAX && client->file[file].key != NULL; file++) {
            while (deliver_from(client, i, file))
                any = true;
        }
    }
    return any;
}

static bool verifies_digest(EVP_PKEY *key, const struct buffer *signature, struct span digest)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    bool ok =
        context != NULL && EVP_PKEY_verify_init(context) == 1 &&
        EVP_PKEY_verify(context, signature->data, signature->len, digest.data, digest.len) == 1;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool verifies_message(EVP_PKEY *key, const struct buffer *signature, struct span message)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok =
        context != NULL && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestVerify(context, signature->data, signature->len, message.data, message.len) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

static bool openssl_verifies(const struct sim_key_file *file, const struct sim_operation *slot)
{
    const struct buffer *signature = &slot->op->result;
    const struct sim_key *key = file->key;
    EVP_PKEY *generated = key->secret == NULL
                              ? key_family_of(key->public_key.family)->to_openssl(&key->public_key)
                              : NULL;
    EVP_PKEY *public_key = generated != NULL ? generated : key->secret;
    bool ok = key->family->operation == OPERATION_SIGN_ED25519
                  ? verifies_message(public_key, signature, SPAN_OF(slot->digest))
                  : verifies_digest(public_key, signature, SPAN_OF(slot->digest));
    EVP_PKEY_free(generated);
    return ok;
}

static void take_results(struct sim_client *client, struct sim_key_file *file)
{
    for (struct sim_operation *slot = file->slot; slot < file->slot + SIM_OPERATIONS_MAX; slot++) {
        if (slot->op == NULL || !slot->op->is_over)
            continue;
        if (slot->op->asks_all)
            conclude_check(slot->op, &client->check);
        if (slot->op->err.code != ERROR_NONE) {
            client->err = slot->op->err;
            sim_trace(client->sim, "a client fails: %s", client->err.text);
        } else if (openssl_verifies(file, slot)) {
            client->signatures++;
        } else {
            sim_fail(client->sim, "the combiner released a wrong signature of %s", file->key->name);
        }
        free_slot(client, slot);
    }
}

/* Like a real host, it reads its links only while it has something in flight. */
static void serve(struct sim_client *client, millis until)
{
    struct sim *sim = client->sim;
    millis wake = sim->now; /* an operation may have ended as it began */
    while (client->in_flight > 0 && sim_ok(sim)) {
        if (sim_client_read(client) || sim->now >= wake) {
            core_tick(&client->links, sim->now);
            for (unsigned file = 0; file < SIM_KEYS_MAX && client->file[file].key != NULL; file++)
                take_results(client, &client->file[file]);
            wake = core_wake_at(&client->links);
        } else if (!sim_step(sim, earliest(wake, until)) && wake > until) {
            return;
        }
    }
}

void sim_client_run(struct sim_client *client, millis duration)
{
    millis until = client->sim->now + duration;
    serve(client, until);
    sim_run(client->sim, until - client->sim->now);
}

void sim_client_finish(struct sim_client *client)
{
    serve(client, client->sim->now + client->links.options.timeout);
    if (client->in_flight > 0)
        sim_fail(client->sim, "an operation of the combiner outlasts its time-out");
}

bool sim_client_signs(struct sim_client *client, const struct sim_key *key, unsigned count)
{
    unsigned before = client->signatures;
    sim_client_sign(client, key, count);
    sim_client_finish(client);
    return client->signatures == before + count;
}
