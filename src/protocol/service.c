#include "hermes/protocol/service.h"

#include "hermes/protocol/usage.h"
#include <stdio.h>

static bool is_tombstone(const struct keyring *ring, const struct id *subject)
{
    const struct item *item = table_find(&ring->items, subject);
    return item != NULL && item->entry->kind == ENTRY_TOMBSTONE;
}

static bool authorise(const struct keyring *ring, const struct id *peer,
                      const struct use_request *use, struct error *err)
{
    if (!ring->serving)
        return FAIL(err, ERROR_STARTING, "it is starting and has not heard from its peers yet");
    if (id_compare(peer, &ring->admin) == 0)
        return true;
    if (is_tombstone(ring, peer))
        return FAIL(err, ERROR_REVOKED, "this key file has been revoked");
    const struct item *item = table_find(&ring->items, peer);
    const struct client_entry *client = item != NULL ? item->client : NULL;
    if (client == NULL || id_compare(&client->key_id, &use->key_id) != 0)
        return FAIL(err, ERROR_DENIED, "this peer is not a client of that key");
    if (is_tombstone(ring, &use->key_id))
        return FAIL(err, ERROR_REVOKED, "the key has been deleted");

    bool decrypts = use->request.operation == OPERATION_DECRYPT;
    return (client->rights & (decrypts ? RIGHT_DECRYPT : RIGHT_SIGN)) != 0 ||
           FAIL(err, ERROR_DENIED, "this key file may not %s", decrypts ? "decrypt" : "sign");
}

static const struct usage_family *family_of(const struct request *request)
{
    return request->operation == OPERATION_SIGN_ECDSA ? &usage_ecdsa : &usage_rsa;
}

static bool uses_share(const struct use_request *use)
{
    return use->request.operation != OPERATION_SIGN_ECDSA || use->ticket.signers != 0;
}

/* Who asked for what, copied while the keyring is locked. */
struct names {
    char peer[PEER_NAME_SIZE];
    char client[NAME_SIZE];
    char key[NAME_SIZE];
    bool is_stranger;
};

static void copy_names(const struct keyring *ring, const struct id *peer, const struct id *key_id,
                       struct names *names)
{
    const struct item *item = table_find(&ring->items, peer);
    const struct key *key = keyring_key(ring, key_id);
    enum role role = keyring_role(ring, peer);
    keyring_describe(ring, peer, names->peer);
    (void)snprintf(names->client, NAME_SIZE, "%s",
                   role == ROLE_CLIENT  ? item->client->name
                   : role == ROLE_ADMIN ? "(admin)"
                                        : "");
    (void)snprintf(names->key, NAME_SIZE, "%s", key != NULL ? key->entry.name : "");
    names->is_stranger = role == ROLE_UNKNOWN;
}

static void report(const struct keyring *ring, const struct names *names,
                   const struct use_request *use, const struct error *refusal)
{
    enum operation operation = use->request.operation;
    keyring_report(ring, &(struct node_event){
                             .kind = refusal != NULL ? EVENT_REFUSAL : EVENT_USE,
                             .key = names->key[0] != '\0' ? names->key : NULL,
                             .client = names->client[0] != '\0' ? names->client : NULL,
                             .operation = operation == OPERATION_DECRYPT ? "decrypt"
                                          : uses_share(use)              ? "sign"
                                                                         : "ticket",
                             .peer = refusal != NULL ? names->peer : NULL,
                             .from_stranger = names->is_stranger,
                             .error = refusal,
                         });
}

/* Call it with the keyring locked. */
static bool take(struct keyring *ring, const struct id *peer, struct usage *usage,
                 struct buffer *newer_roster, struct error *err)
{
    const struct use_request *use = usage->use;
    if (!authorise(ring, peer, use, err))
        return false;
    if (use->accused != 0)
        ring->accusation = (struct accusation){ring->accusation.accused | use->accused, *peer};
    if (use->roster_generation < ring->roster.generation)
        put_span(newer_roster, ring->roster_entry->encoded);

    struct key *key = keyring_key(ring, &use->key_id);
    struct item *client = table_find(&ring->items, peer);
    if (key == NULL || key->held == NULL)
        return FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
    if (key->held->record->epoch.scheme->presigns != (family_of(&use->request) == &usage_ecdsa))
        return FAIL(err, ERROR_UNSUPPORTED, "the operation is not for this type of key");
    if (uses_share(use) && client != NULL && client->client != NULL &&
        !rate_allows(&client->rate, client->client->rate, usage->now))
        return FAIL(err, ERROR_RATE, "this key file is over its limit of %u uses a second",
                    (unsigned)client->client->rate);
    usage->debt = client != NULL ? &client->debt : &ring->admin_debt;
    return family_of(&use->request)->take(usage, key, err);
}

static void usage_free(struct usage *usage)
{
    for (size_t n = 0; n < ANSWERS_MAX; n++) {
        record_release(usage->records[n]);
        buffer_free(&usage->secrets[n]);
        buffer_free(&usage->values[n]);
    }
    buffer_free(&usage->held);
}

bool service_perform(struct keyring *ring, const struct id *peer, const struct message *request,
                     const struct use_request *use, millis now, struct buffer *reply,
                     struct error *err)
{
    struct usage usage = {.use = use, .now = now};
    struct buffer newer_roster = {0};
    struct names names;
    keyring_lock(ring);
    bool ok = take(ring, peer, &usage, &newer_roster, err);
    if (ring->observe != NULL)
        copy_names(ring, peer, &use->key_id, &names);
    keyring_unlock(ring);
    if (usage.wakes_node && ring->wake != NULL)
        ring->wake(ring->host);

    ok = ok && family_of(&use->request)->compute(&usage, err);
    if (ok && !usage.must_wait) {
        usage.reply.newer_roster = buffer_span(&newer_roster);
        put_reply_header(reply, request);
        put_use_reply(reply, &usage.reply);
        ok = !reply->failed || FAIL_MEMORY(err);
    }
    if (!ok)
        put_refusal(reply, request, err);
    if (ring->observe != NULL && (!ok || usage.values[0].len > 0))
        report(ring, &names, use, ok ? NULL : err);
    usage_free(&usage);
    buffer_free(&newer_roster);
    return ok;
}

bool service_answer(struct keyring *ring, const struct id *peer, struct message *request,
                    millis now, struct buffer *reply, struct error *err)
{
    struct use_request use;
    get_use_request(&request->body, &use);
    if (message_done(request, err))
        return service_perform(ring, peer, request, &use, now, reply, err);
    struct names names;
    keyring_lock(ring);
    copy_names(ring, peer, &use.key_id, &names);
    keyring_unlock(ring);
    report(ring, &names, &use, err);
    put_refusal(reply, request, err);
    return false;
}
