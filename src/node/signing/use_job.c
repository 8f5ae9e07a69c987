#include "node/signing/use_job.h"

#include "node/roles.h"
#include "protocol/attachment.h"

#include <stdio.h>

static bool is_tombstone(const struct keyring *ring, const struct id *subject)
{
    const struct config_item *item = table_find(&ring->items, subject);
    return item != NULL && item->entry->kind == ENTRY_TOMBSTONE;
}

/* The other roles have links with stricter rules, which a proof must not get around. */
static bool may_attach(const struct keyring *ring, const struct id *peer)
{
    enum role role = keyring_role(ring, peer);
    return role == ROLE_CLIENT || role == ROLE_UNKNOWN;
}

/* Gives the peer's client entry for the key, or NULL if it needs none. */
static bool authorise(const struct keyring *ring, const struct id *peer, const struct use_job *job,
                      struct config_item **grant, struct error *err)
{
    const struct use_request *use = &job->use;
    if (!ring->ready)
        return FAIL(err, ERROR_STARTING, "it is starting and has not heard from its peers yet");
    if (use->is_attached && !may_attach(ring, peer))
        return FAIL(err, ERROR_DENIED, "only a key file may attach to a link");
    if (keyring_needs_no_grant(ring, &use->key_id, peer))
        return true;
    *grant = keyring_grant(ring, &use->key_id, peer);
    if (*grant == NULL)
        return FAIL(err, ERROR_DENIED, "this peer is not a client of that key");
    const struct client_entry *client = (*grant)->client;
    if (client == NULL)
        return FAIL(err, ERROR_REVOKED, "this key file has been revoked");
    if (is_tombstone(ring, &use->key_id))
        return FAIL(err, ERROR_REVOKED, "the key has been deleted");

    struct use_purpose purpose = job->signer->purpose(use);
    return (client->rights & purpose.right) != 0 ||
           FAIL(err, ERROR_DENIED, "this key file may not %s", purpose.verb);
}

static void copy_names(const struct keyring *ring, const struct id *peer, const struct id *key_id,
                       struct use_job *job)
{
    const struct config_item *item = keyring_grant(ring, key_id, peer);
    if (item == NULL || item->client == NULL)
        item = keyring_client(ring, peer);
    const struct node_key *key = keyring_key(ring, key_id);
    enum role role = keyring_role(ring, peer);
    job->peer = *peer;
    keyring_describe(ring, peer, job->peer_name);
    (void)snprintf(job->client_name, NAME_SIZE, "%s",
                   role == ROLE_CLIENT   ? item->client->name
                   : role == ROLE_ADMIN  ? "(admin)"
                   : role == ROLE_ISSUER ? "(issuer)"
                                         : "");
    (void)snprintf(job->key_name, NAME_SIZE, "%s", key != NULL ? key->entry.name : "");
    job->is_stranger = role == ROLE_UNKNOWN;
}

static void report(const struct keyring *ring, const struct use_job *job)
{
    const struct error *refusal = job->ok ? NULL : &job->err;
    struct use_purpose purpose = job->signer->purpose(&job->use);
    bool names_use = job->is_parsed && purpose.uses_share && !job->is_stranger;
    keyring_report(ring, &(struct node_event){
                             .kind = refusal != NULL ? EVENT_REFUSAL : EVENT_USE,
                             .key = job->key_name[0] != '\0' ? job->key_name : NULL,
                             .client = job->client_name[0] != '\0' ? job->client_name : NULL,
                             .operation = purpose.name,
                             .peer = refusal != NULL ? job->peer_name : NULL,
                             .peer_pin = &job->peer,
                             .from_stranger = job->is_stranger,
                             .error = refusal,
                             .use = names_use ? &job->use : NULL,
                         });
}

/* Call it with the keyring locked. */
static bool take(struct keyring *ring, const struct id *peer, struct use_job *job,
                 struct error *err)
{
    const struct use_request *use = &job->use;
    struct config_item *client = NULL;
    if (!authorise(ring, peer, job, &client, err))
        return false;
    keyring_accuse(ring, peer,
                   use->accused & ~keyring_replaced_since(ring, use->roster_generation));
    if (use->roster_generation < ring->roster.generation)
        put_span(&job->newer_roster, ring->roster_entry->encoded);
    job->is_roster_of_format_2 = ring->roster_entry->origin.signer != SIGNER_FIRST_ADMIN;

    struct node_key *key = keyring_key(ring, &use->key_id);
    if (key == NULL || key->held == NULL)
        return FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
    if (job->signer != key->signer ||
        key->held->record->epoch.scheme->family != key->entry.scheme->family)
        return FAIL(err, ERROR_UNSUPPORTED, "the operation is not for this type of key");
    if (job->signer->purpose(use).uses_share && client != NULL &&
        !rate_allows_use(&client->rate, client->client->rate, use, job->now))
        return FAIL(err, ERROR_RATE, "this key file is over its limit of %u uses a second",
                    (unsigned)client->client->rate);
    job->unused = client != NULL ? &client->unused : &ring->admin_unused;
    return job->signer->take(job, key, err);
}

bool use_job_parse(struct message *request, const struct id *peer, struct use_request *use,
                   struct error *err)
{
    struct attachment attachment = {.pin = *peer};
    if (request->type == MESSAGE_USE_AS)
        get_attachment(&request->body, &attachment);
    get_use_request(&request->body, use);
    use->is_attached = attachment.has_proof;
    return message_done(request, err) &&
           (id_compare_var(&attachment.pin, peer) == 0 ||
            FAIL(err, ERROR_DENIED, "only a link that a key file has dialled may be shared"));
}

void use_job_begin(struct use_job *job, struct keyring *ring, uint64_t link, const struct id *peer,
                   const struct message *request, const struct use_request *use, millis now)
{
    *job = (struct use_job){.ring = ring, .link = link, .request = *request, .now = now};
    if (use != NULL)
        job->use = *use;
    job->is_parsed = use != NULL || use_job_parse(&job->request, peer, &job->use, &job->err);
    job->signer = ring->signers[operation_family(job->use.request.operation)];
    keyring_lock(ring);
    job->ok = job->is_parsed && take(ring, peer, job, &job->err);
    if (ring->observe != NULL)
        copy_names(ring, peer, &job->use.key_id, job);
    keyring_unlock(ring);
    if (job->wakes_node && ring->wake != NULL)
        ring->wake(ring->host);
}

void use_job_compute(const struct keyring *ring, struct use_job *jobs, size_t count)
{
    for (size_t family = FAMILY_FIRST; family < FAMILY_COUNT; family++) {
        struct use_job *own[USE_JOBS_MAX];
        size_t own_count = 0;
        for (size_t n = 0; n < count; n++) {
            if (jobs[n].ok && jobs[n].signer == ring->signers[family])
                own[own_count++] = &jobs[n];
        }
        if (own_count > 0)
            ring->signers[family]->compute(own, own_count);
    }
}

static bool put_answers(struct buffer *out, struct use_job *job)
{
    for (unsigned n = 0; n < job->reply.answer_count; n++) {
        job->reply.answers[n].value = buffer_span(&job->values[n]);
        out->failed |= job->values[n].failed;
    }
    if (!job->speaks_v1 || !job->is_roster_of_format_2)
        job->reply.newer_roster = buffer_span(&job->newer_roster);
    put_reply_header(out, &job->request);
    put_use_reply_to(out, job->request.type, &job->reply);
    return !out->failed || FAIL_MEMORY(&job->err);
}

enum use_outcome use_job_end(struct use_job *job, const struct keyring *ring, struct buffer *reply)
{
    job->ok = job->ok && (job->is_deferred || put_answers(reply, job));
    if (!job->ok)
        put_refusal(reply, &job->request, &job->err);
    if (ring->observe != NULL && (!job->ok || job->values[0].len > 0))
        report(ring, job);
    for (size_t n = 0; n < ANSWERS_MAX; n++) {
        record_release(job->records[n]);
        buffer_free(&job->secrets[n]);
        buffer_free(&job->values[n]);
    }
    buffer_free(&job->held);
    buffer_free(&job->newer_roster);
    return !job->ok ? USE_REFUSED : job->is_deferred ? USE_DEFERRED : USE_ANSWERED;
}
