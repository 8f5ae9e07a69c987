#include "node/signing/use_job.h"

#include <stdio.h>

static bool is_tombstone(const struct keyring *ring, const struct id *subject)
{
    const struct config_item *item = table_find(&ring->items, subject);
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
    const struct config_item *item = table_find(&ring->items, peer);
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

static void copy_names(const struct keyring *ring, const struct id *peer, const struct id *key_id,
                       struct serving *serving)
{
    const struct config_item *item = table_find(&ring->items, peer);
    const struct node_key *key = keyring_key(ring, key_id);
    enum role role = keyring_role(ring, peer);
    serving->peer = *peer;
    keyring_describe(ring, peer, serving->peer_name);
    (void)snprintf(serving->client_name, NAME_SIZE, "%s",
                   role == ROLE_CLIENT  ? item->client->name
                   : role == ROLE_ADMIN ? "(admin)"
                                        : "");
    (void)snprintf(serving->key_name, NAME_SIZE, "%s", key != NULL ? key->entry.name : "");
    serving->is_stranger = role == ROLE_UNKNOWN;
}

static void report(const struct keyring *ring, const struct serving *serving)
{
    const struct use_request *use = &serving->use;
    const struct error *refusal = serving->ok ? NULL : &serving->err;
    enum operation operation = use->request.operation;
    keyring_report(ring,
                   &(struct node_event){
                       .kind = refusal != NULL ? EVENT_REFUSAL : EVENT_USE,
                       .key = serving->key_name[0] != '\0' ? serving->key_name : NULL,
                       .client = serving->client_name[0] != '\0' ? serving->client_name : NULL,
                       .operation = operation == OPERATION_DECRYPT ? "decrypt"
                                    : uses_share(use)              ? "sign"
                                                                   : "ticket",
                       .peer = refusal != NULL ? serving->peer_name : NULL,
                       .peer_pin = &serving->peer,
                       .from_stranger = serving->is_stranger,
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
    keyring_accuse(ring, peer, use->accused);
    if (use->roster_generation < ring->roster.generation)
        put_span(newer_roster, ring->roster_entry->encoded);

    struct node_key *key = keyring_key(ring, &use->key_id);
    struct config_item *client = table_find(&ring->items, peer);
    if (key == NULL || key->held == NULL)
        return FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
    if (key->held->record->epoch.scheme->presigns != (family_of(&use->request) == &usage_ecdsa))
        return FAIL(err, ERROR_UNSUPPORTED, "the operation is not for this type of key");
    if (uses_share(use) && client != NULL && client->client != NULL &&
        !rate_allows_use(&client->rate, client->client->rate, use, usage->now))
        return FAIL(err, ERROR_RATE, "this key file is over its limit of %u uses a second",
                    (unsigned)client->client->rate);
    usage->unused = client != NULL ? &client->unused : &ring->admin_unused;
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

void service_begin(struct serving *serving, struct keyring *ring, const struct id *peer,
                   const struct message *request, const struct use_request *use, millis now)
{
    serving->request = *request;
    serving->usage = (struct usage){.use = &serving->use, .now = now};
    serving->newer_roster = (struct buffer){0};
    if (use != NULL)
        serving->use = *use;
    else
        get_use_request(&serving->request.body, &serving->use);
    keyring_lock(ring);
    serving->ok = (use != NULL || message_done(&serving->request, &serving->err)) &&
                  take(ring, peer, &serving->usage, &serving->newer_roster, &serving->err);
    if (ring->observe != NULL)
        copy_names(ring, peer, &serving->use.key_id, serving);
    keyring_unlock(ring);
    if (serving->usage.wakes_node && ring->wake != NULL)
        ring->wake(ring->host);
}

void service_compute(struct serving *servings, size_t count)
{
    struct partial powers[SERVINGS_MAX * ANSWERS_MAX];
    size_t total = 0;
    for (struct serving *serving = servings; serving < servings + count; serving++) {
        size_t added = 0;
        serving->ok =
            serving->ok && family_of(&serving->use.request)
                               ->compute(&serving->usage, powers + total, &added, &serving->err);
        total += added;
    }
    rsa_raise_all(powers, total);
}

static bool put_answers(struct buffer *out, struct serving *serving)
{
    struct usage *usage = &serving->usage;
    for (unsigned n = 0; n < usage->reply.answer_count; n++) {
        usage->reply.answers[n].value = buffer_span(&usage->values[n]);
        out->failed |= usage->values[n].failed;
    }
    usage->reply.newer_roster = buffer_span(&serving->newer_roster);
    put_reply_header(out, &serving->request);
    put_use_reply(out, &usage->reply);
    return !out->failed || FAIL_MEMORY(&serving->err);
}

bool service_end(struct serving *serving, const struct keyring *ring, struct buffer *reply)
{
    serving->ok = serving->ok && (serving->usage.must_wait || put_answers(reply, serving));
    if (!serving->ok)
        put_refusal(reply, &serving->request, &serving->err);
    if (ring->observe != NULL && (!serving->ok || serving->usage.values[0].len > 0))
        report(ring, serving);
    usage_free(&serving->usage);
    buffer_free(&serving->newer_roster);
    return serving->ok;
}

bool service_answer(struct keyring *ring, const struct id *peer, const struct message *request,
                    const struct use_request *use, millis now, struct buffer *reply,
                    struct error *err)
{
    struct serving serving;
    service_begin(&serving, ring, peer, request, use, now);
    service_compute(&serving, 1);
    if (service_end(&serving, ring, reply))
        return true;
    *err = serving.err;
    return false;
}
