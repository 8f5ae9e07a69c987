#include "hermes/protocol/service.h"

#include "hermes/protocol/usage.h"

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
    keyring_lock(ring);
    bool ok = take(ring, peer, &usage, &newer_roster, err);
    keyring_unlock(ring);
    if (usage.wakes_node && ring->wake != NULL)
        ring->wake(ring->wake_context);

    ok = ok && family_of(&use->request)->compute(&usage, err);
    if (ok && !usage.must_wait) {
        usage.reply.newer_roster = buffer_span(&newer_roster);
        put_reply_header(reply, request);
        put_use_reply(reply, &usage.reply);
        ok = !reply->failed || FAIL_MEMORY(err);
    }
    if (!ok)
        put_refusal(reply, request, err);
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
    put_refusal(reply, request, err);
    return false;
}
