#include "hermes/protocol/service.h"

#include "hermes/crypto/rsa_encode.h"
#include "hermes/crypto/rsa_secret.h"
#include "hermes/protocol/use.h"

/* For this long a staged epoch is answered for unasked, since other nodes may have adopted it. */
#define NEW_EPOCH_PERIOD 10000

/* What a request needs from the keyring, copied so that the arithmetic runs without its lock. */
struct selection {
    unsigned count;
    struct record *records[ANSWERS_MAX];
    struct buffer shares[ANSWERS_MAX];
    struct buffer held;
    struct buffer newer_roster;
};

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

static void select_holding(struct selection *selection, const struct holding *holding)
{
    selection->records[selection->count] = record_retain(holding->record);
    put_span(&selection->shares[selection->count++], buffer_span(&holding->share));
}

static void select_epochs(struct selection *selection, const struct key *key,
                          const struct id *wanted, millis now)
{
    const struct holding *named = key_holding(key, wanted);
    if (named != NULL && key_may_use(key, &named->record->epoch)) {
        select_holding(selection, named);
        return;
    }
    const struct holding *adopted =
        key->adopted != NULL ? key_holding(key, &key->adopted->epoch.id) : NULL;
    const struct holding *highest = key->held;
    if (adopted != NULL)
        select_holding(selection, adopted);
    if (highest != NULL && highest != adopted && key_may_use(key, &highest->record->epoch) &&
        (adopted == NULL || now - highest->held_since < NEW_EPOCH_PERIOD))
        select_holding(selection, highest);
}

static bool select_shares(const struct keyring *ring, const struct id *peer,
                          const struct use_request *use, millis now, struct selection *selection,
                          struct error *err)
{
    if (!authorise(ring, peer, use, err))
        return false;
    const struct key *key = keyring_key(ring, &use->key_id);
    if (key != NULL)
        select_epochs(selection, key, &use->epoch_id, now);
    if (selection->count == 0)
        return FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
    put_held_epochs(&selection->held, key);
    if (use->roster_generation < ring->roster.generation)
        put_span(&selection->newer_roster, ring->roster_entry->encoded);
    return true;
}

static bool compute_answer(const struct record *record, const struct buffer *share,
                           const struct request *request, struct buffer *value, struct error *err)
{
    const struct rsa_key *key = record->public_key.rsa;
    uint8_t x[RSA_MAX_BYTES];
    return (!share->failed || FAIL_MEMORY(err)) && rsa_encode(key, request, x, err) &&
           rsa_partial(key, buffer_span(share), (struct span){x, key->len}, value, err);
}

static bool put_answers(struct buffer *out, const struct selection *selection,
                        const struct request *request, struct error *err)
{
    struct buffer values[ANSWERS_MAX] = {0};
    struct use_reply reply = {
        .newer_roster = buffer_span(&selection->newer_roster),
        .answer_count = selection->count,
        .held = buffer_span(&selection->held),
    };
    bool ok = true;
    for (unsigned i = 0; ok && i < selection->count; i++) {
        ok = compute_answer(selection->records[i], &selection->shares[i], request, &values[i], err);
        reply.answers[i].epoch = selection->records[i]->epoch;
        reply.answers[i].value = buffer_span(&values[i]);
    }
    if (ok)
        put_use_reply(out, &reply);
    for (unsigned i = 0; i < ANSWERS_MAX; i++)
        buffer_free(&values[i]);
    return ok && (!out->failed || FAIL_MEMORY(err));
}

static void selection_free(struct selection *selection)
{
    for (unsigned i = 0; i < selection->count; i++) {
        record_release(selection->records[i]);
        buffer_free(&selection->shares[i]);
    }
    buffer_free(&selection->held);
    buffer_free(&selection->newer_roster);
}

bool service_answer(struct keyring *ring, const struct id *peer, struct message *request,
                    millis now, struct buffer *reply, struct error *err)
{
    struct use_request use;
    struct selection selection = {0};
    get_use_request(&request->body, &use);
    bool ok = message_done(request, err);
    if (ok) {
        keyring_lock(ring);
        ok = select_shares(ring, peer, &use, now, &selection, err);
        keyring_unlock(ring);
    }
    put_reply_header(reply, request);
    ok = ok && put_answers(reply, &selection, &use.request, err);
    if (!ok)
        put_refusal(reply, request, err);
    selection_free(&selection);
    return ok;
}
