/* Answering with a share of an RSA key. See "Requests" in docs/protocols.md. */
#include "crypto/rsa/pad.h"
#include "crypto/rsa/partial.h"
#include "crypto/rsa/pss_restrictions.h"
#include "crypto/rsa/short_form.h"
#include "node/signing/use_job.h"

/* For this long a node also answers for a newly staged epoch, since others may have adopted it. */
#define NEW_EPOCH_PERIOD 10000

/* The answers have one input. A power modulo another key's modulus could reveal the share. */
static void select_share(struct use_job *job, const struct node_key *key,
                         const struct held_share *held)
{
    if (!key_entry_same_key(&held->record->key, &key->entry))
        return;
    unsigned n = job->reply.answer_count++;
    job->records[n] = record_retain(held->record);
    put_idle_secret(&job->secrets[n], &held->share);
}

static void select_epochs(struct use_job *job, const struct node_key *key)
{
    const struct held_share *named = key_held_share(key, &job->use.epoch_id);
    if (named != NULL && key_may_use(key, &named->record->epoch)) {
        select_share(job, key, named);
        return;
    }
    const struct held_share *adopted =
        key->adopted != NULL ? key_held_share(key, &key->adopted->epoch.id) : NULL;
    const struct held_share *highest = key->held;
    if (adopted != NULL)
        select_share(job, key, adopted);
    if (highest != adopted && key_may_use(key, &highest->record->epoch) &&
        (adopted == NULL || job->now - highest->held_since < NEW_EPOCH_PERIOD))
        select_share(job, key, highest);
}

static struct use_purpose purpose(const struct use_request *use)
{
    return use->request.operation == OPERATION_DECRYPT
               ? (struct use_purpose){"decrypt", "decrypt", RIGHT_DECRYPT, true}
               : (struct use_purpose){"sign", "sign", RIGHT_SIGN, true};
}

static bool take(struct use_job *job, struct node_key *key, struct error *err)
{
    select_epochs(job, key);
    put_held_epochs(&job->held, key);
    job->reply.held = buffer_span(&job->held);
    return job->reply.answer_count > 0 || FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
}

/* Adds a power for each of the job's answers. */
static bool prepare(struct use_job *job, uint8_t encoded[static RSA_MAX_BYTES],
                    struct partial *powers, size_t *count)
{
    struct error *err = &job->err;
    const struct rsa_key *key = job->records[0]->public_key.rsa;
    const struct span x = {encoded, key->len};
    if (!rsa_restrictions_allow(job->records[0]->key.spki, &job->use.request, err) ||
        !rsa_pad(key, &job->use.request, encoded, err) || !rsa_check_input_var(key, x, err))
        return false;
    if (job->secrets[0].failed || job->secrets[1].failed)
        return FAIL_MEMORY(err);
    struct bezout form;
    bool may_shorten = job->request.type == MESSAGE_USE_AS && short_form_of_var(key, &form);
    for (unsigned n = 0; n < job->reply.answer_count; n++) {
        bool is_short = may_shorten && job->records[n]->epoch.scheme == &scheme_t_rsa;
        job->reply.is_short |= is_short;
        powers[(*count)++] =
            (struct partial){job->records[n]->public_key.rsa, buffer_span(&job->secrets[n]), x,
                             &job->values[n], is_short};
        job->reply.answers[n].epoch = job->records[n]->epoch;
    }
    return true;
}

static void compute(struct use_job *const jobs[], size_t count)
{
    uint8_t encoded[USE_JOBS_MAX][RSA_MAX_BYTES];
    struct partial powers[USE_JOBS_MAX * ANSWERS_MAX];
    size_t total = 0;
    for (size_t n = 0; n < count; n++)
        jobs[n]->ok = prepare(jobs[n], encoded[n], powers, &total);
    rsa_raise_all(powers, total);
}

const struct signer_ops rsa_signer = {
    .purpose = purpose, .take = take, .compute = compute, .has_lanes = true};
