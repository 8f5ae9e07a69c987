/* Committing to nonces, and signing with them. See "Ed25519" in docs/protocols.md. */
#include "base/secret/heap.h"
#include "crypto/cpu_random.h"
#include "crypto/random.h"
#include "node/signing/use_job.h"

#include <stdlib.h>

/* Places in job->secrets. */
enum {
    SHARE,
    NONCE,
};

static struct use_purpose purpose(const struct use_request *use)
{
    bool signs = use->frost.list.signers != 0;
    return (struct use_purpose){signs ? "sign" : "commit", "sign", RIGHT_SIGN, signs};
}

/* The named epoch, or else the adopted one. NULL if it lacks the named one. */
static const struct held_share *select_epoch(const struct use_request *use,
                                             const struct node_key *key)
{
    const struct held_share *held = key_held_share(key, &use->epoch_id);
    if (held == NULL && !rate_is_claim(&use->epoch_id))
        return NULL;
    if (held == NULL && key->adopted != NULL)
        held = key_held_share(key, &key->adopted->epoch.id);
    if (held == NULL)
        held = key->held;
    return key_may_use(key, &held->record->epoch) &&
                   key_entry_same_key(&held->record->key, &key->entry)
               ? held
               : NULL;
}

/* A node that has joined since may have been healed into the epoch. */
static bool are_its_signers(const struct epoch *epoch, node_set roster, node_set signers)
{
    return set_size(signers) == epoch->threshold &&
           set_within(signers, epoch->eligible & (epoch->nodes | roster));
}

static bool check_request(const struct use_request *use, unsigned self, struct error *err)
{
    node_set signers = use->frost.list.signers;
    return (signers == 0 || set_has(signers, self) ||
            FAIL(err, ERROR_ARGUMENT, "it is not among the signers")) &&
           (use->request.input.len <= ED25519_MESSAGE_MAX ||
            FAIL(err, ERROR_ARGUMENT, "the message is longer than %d bytes", ED25519_MESSAGE_MAX));
}

/*
 * The nonce goes first, whatever follows. It leaves under the same lock as the share is read, so it
 * cannot answer for an epoch that was staged after it was drawn.
 */
static bool take(struct use_job *job, struct node_key *key, struct error *err)
{
    const struct frost_list *list = &job->use.frost.list;
    struct key_nonces *nonces = key->signer_state;
    unsigned self = job->ring->self;
    bool has_nonce = set_has(list->signers, self) &&
                     nonces_take(nonces, job->link, frost_entry(list, self), &job->secrets[NONCE]);
    if (!check_request(&job->use, self, err))
        return false;
    const struct held_share *held = select_epoch(&job->use, key);
    if (list->signers != 0 &&
        (held == NULL ||
         !are_its_signers(&held->record->epoch, job->ring->roster.nodes, list->signers)))
        job->frost_status = FROST_WRONG_EPOCH;
    else if (list->signers != 0 && !has_nonce)
        job->frost_status = FROST_NONCE_GONE;
    job->records[0] = held != NULL ? record_retain(held->record) : NULL;
    job->voidings = nonces->voidings;
    put_idle_secret(&job->secrets[SHARE], &(held != NULL ? held : key->held)->share);
    put_held_epochs(&job->held, key);
    job->reply.held = buffer_span(&job->held);
    return (job->secrets[SHARE].len == ED25519_LEN && !job->secrets[SHARE].failed &&
            !job->secrets[NONCE].failed && !job->held.failed) ||
           FAIL_MEMORY(err);
}

static void sign(struct use_job *job)
{
    const struct record *record = job->records[0];
    const struct frost_package package = {record->public_key.point, job->use.request.input,
                                          job->use.frost.list};
    struct frost_answer answer;
    if (!frost_sign(&package, job->ring->self, (struct frost_nonce *)job->secrets[NONCE].data,
                    job->secrets[SHARE].data, &answer)) {
        job->frost_status = FROST_BAD_POINT;
        return;
    }
    put_bytes(&job->values[0], &answer, sizeof(answer));
    job->reply.answers[job->reply.answer_count++].epoch = record->epoch;
}

/* If an epoch was staged while the nonce was being drawn, it is void like those in the pool. */
static bool keep_nonce(const struct use_job *job, const struct frost_commitment *commitment,
                       struct idle_secret *secret)
{
    keyring_lock(job->ring);
    struct node_key *key = keyring_key(job->ring, &job->use.key_id);
    struct key_nonces *nonces =
        key != NULL && key->signer == job->signer ? key->signer_state : NULL;
    bool ok = nonces == NULL || nonces->voidings != job->voidings ||
              nonces_add(nonces, job->link, commitment, secret);
    keyring_unlock(job->ring);
    return ok;
}

static bool commit(const struct use_job *job, struct frost_commitment *commitment)
{
    struct frost_nonce fresh = {0};
    struct frost_nonce nonce;
    struct idle_secret secret = {0};
    bool ok = random_bytes(&fresh, sizeof(fresh));
    cpu_random_mix(&fresh, sizeof(fresh));
    ok = ok && frost_commit(&fresh, job->secrets[SHARE].data, &nonce, commitment) &&
         idle_secret_set(&secret, (struct span){(uint8_t *)&nonce, sizeof(nonce)}) &&
         keep_nonce(job, commitment, &secret);
    buffer_free(&secret.ciphertext);
    wipe(&fresh, sizeof(fresh));
    wipe(&nonce, sizeof(nonce));
    return ok;
}

static bool answer(struct use_job *job)
{
    struct frost_reply reply = {0};
    if (job->use.frost.list.signers != 0 && job->frost_status == FROST_DONE)
        sign(job);
    if (!commit(job, &reply.next))
        return FAIL_RANDOM(&job->err);
    reply.status = job->frost_status;
    if (job->use.frost.wants_record && job->records[0] != NULL)
        reply.record = buffer_span(&job->records[0]->encoded);
    struct heap *own = heap_enter(ORDINARY_HEAP);
    put_frost_reply(&job->values[1], &reply);
    (void)heap_enter(own);
    job->reply.redeemed = buffer_span(&job->values[1]);
    return !job->values[1].failed || FAIL_MEMORY(&job->err);
}

static void compute(struct use_job *const jobs[], size_t count)
{
    for (size_t n = 0; n < count; n++)
        jobs[n]->ok = answer(jobs[n]);
}

static void *state_new(struct keyring *ring, struct node_key *key)
{
    struct key_nonces *nonces = calloc(1, sizeof(*nonces));
    (void)key;
    if (nonces != NULL)
        nonces->pools = &ring->nonces;
    return nonces;
}

static void state_free(void *state)
{
    nonces_void(state);
    free(state);
}

/* Otherwise an intruder who once read a nonce could turn one later answer into the new share. */
static void holds_new_epoch(struct node_key *key)
{
    nonces_void(key->signer_state);
}

const struct signer_ops ed25519_signer = {
    .purpose = purpose,
    .take = take,
    .compute = compute,
    .state_new = state_new,
    .state_free = state_free,
    .holds_new_epoch = holds_new_epoch,
};
