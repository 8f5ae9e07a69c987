#include "node/signing/signer.h"

#include "crypto/rsa/pad.h"
#include "crypto/rsa/partial.h"
#include "crypto/rsa/pss_restrictions.h"

/* For this long a staged epoch is answered for unasked, since other nodes may have adopted it. */
#define NEW_EPOCH_PERIOD 10000

static void select_share(struct usage *usage, const struct held_share *held_share)
{
    unsigned n = usage->reply.answer_count++;
    usage->records[n] = record_retain(held_share->record);
    put_idle_secret(&usage->secrets[n], &held_share->share);
}

static void select_epochs(struct usage *usage, const struct node_key *key)
{
    const struct held_share *named = key_held_share(key, &usage->use->epoch_id);
    if (named != NULL && key_may_use(key, &named->record->epoch)) {
        select_share(usage, named);
        return;
    }
    const struct held_share *adopted =
        key->adopted != NULL ? key_held_share(key, &key->adopted->epoch.id) : NULL;
    const struct held_share *highest = key->held;
    if (adopted != NULL)
        select_share(usage, adopted);
    if (highest != adopted && key_may_use(key, &highest->record->epoch) &&
        (adopted == NULL || usage->now - highest->held_since < NEW_EPOCH_PERIOD))
        select_share(usage, highest);
}

static bool take(struct usage *usage, struct node_key *key, struct error *err)
{
    select_epochs(usage, key);
    put_held_epochs(&usage->held, key);
    usage->reply.held = buffer_span(&usage->held);
    return usage->reply.answer_count > 0 ||
           FAIL(err, ERROR_NO_SHARE, "it holds no share of the key");
}

static bool compute(struct usage *usage, struct partial powers[static ANSWERS_MAX], size_t *count,
                    struct error *err)
{
    const struct rsa_key *key = usage->records[0]->public_key.rsa;
    const struct span x = {usage->x, key->len};
    if (!rsa_restrictions_allow(usage->records[0]->key.spki, &usage->use->request, err) ||
        !rsa_encode(key, &usage->use->request, usage->x, err) || !rsa_check_question(key, x, err))
        return false;
    if (usage->secrets[0].failed || usage->secrets[1].failed)
        return FAIL_MEMORY(err);
    for (unsigned n = 0; n < usage->reply.answer_count; n++) {
        powers[(*count)++] =
            (struct partial){key, buffer_span(&usage->secrets[n]), x, &usage->values[n]};
        usage->reply.answers[n].epoch = usage->records[n]->epoch;
    }
    return true;
}

const struct usage_family usage_rsa = {take, compute};
