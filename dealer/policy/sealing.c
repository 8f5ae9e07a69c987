#include "dealer/policy/sealing.h"

#include "crypto/random.h"
#include "crypto/sealed_box.h"

#include <string.h>

#define BOXED_LEN (ID_LEN + BOX_OVERHEAD)
#define WRAPPED_LEN (ID_LEN + SEAL_OVERHEAD)

/* `opened` may be `key`. */
static bool open_id(const struct id *key, struct span sealed, struct id *opened)
{
    struct buffer plain = {0};
    bool ok = sealed.len == BOXED_LEN && box_open(key, sealed, &plain);
    if (ok)
        memcpy(opened->bytes, plain.data, ID_LEN);
    buffer_free(&plain);
    return ok;
}

static bool is_secret_of(const struct id *secret, const struct policy_terms *terms)
{
    struct id public_key;
    return box_public_key(secret, &public_key) && id_equal(&public_key, &terms->sealing_key);
}

static bool open_as_admin(const struct policy_terms *terms, const struct identity *identity,
                          struct id *secret)
{
    const struct policy_admin *admin = policy_find_admin(terms, &identity->pin);
    return admin != NULL && box_secret_of_identity(identity, secret) &&
           open_id(secret, admin->sealed_key, secret) && is_secret_of(secret, terms);
}

static bool seal_to_admins(struct policy_terms *next, struct sealed_keys *storage,
                           const struct id *secret, struct error *err)
{
    for (unsigned i = 0; i < next->admin_count; i++) {
        struct id recipient;
        if (!box_public_key_of_pin(&next->admins[i].pin, &recipient) ||
            !box_seal(&recipient, SPAN_OF(secret->bytes), &storage->for_admin[i]))
            return FAIL(
                err, ERROR_ARGUMENT,
                "the pin of %s is no key; use the one that 'hermes-dealer admin new' printed",
                next->admins[i].name);
        next->admins[i].sealed_key = buffer_span(&storage->for_admin[i]);
    }
    return true;
}

bool sealing_make(struct policy_terms *next, struct sealed_keys *storage, const struct chain *chain,
                  const struct identity *admin, struct error *err)
{
    struct id parent;
    struct id secret;
    bool ok = (chain->newest != NULL ? open_as_admin(&chain->newest->terms, admin, &parent)
                                     : identity_wrapping_key(admin, &parent)) ||
              FAIL(err, ERROR_MALFORMED,
                   "the policy's sealing key does not open for this admin; let another admin make "
                   "the change");
    ok =
        ok && ((random_bytes(secret.bytes, ID_LEN) && box_public_key(&secret, &next->sealing_key) &&
                box_seal(&next->sealing_key, SPAN_OF(parent.bytes), &storage->of_parent)) ||
               FAIL_RANDOM(err));
    ok = ok && seal_to_admins(next, storage, &secret, err);
    next->sealed_parent_key = buffer_span(&storage->of_parent);
    wipe(&parent, sizeof(parent));
    wipe(&secret, sizeof(secret));
    return ok;
}

void sealed_keys_free(struct sealed_keys *storage)
{
    for (size_t i = 0; i < ADMINS_MAX; i++)
        buffer_free(&storage->for_admin[i]);
    buffer_free(&storage->of_parent);
}

static bool is_parent_key(const struct id *key, const struct chain *chain, struct span sample)
{
    if (chain->newest != NULL)
        return is_secret_of(key, &chain->newest->terms);
    struct id secret;
    bool ok = sample.len == 0 || wrapping_key_unseal(key, sample, &secret);
    wipe(&secret, sizeof(secret));
    return ok;
}

bool sealing_check(const struct policy_terms *next, const struct chain *chain,
                   const struct identity *admin, struct span sample, struct error *err)
{
    for (const struct policy *earlier = chain->newest; earlier != NULL; earlier = earlier->older) {
        if (id_equal(&earlier->terms.sealing_key, &next->sealing_key))
            return FAIL(err, ERROR_DENIED, "its sealing key is an earlier policy's");
    }
    struct id key;
    bool ok =
        (open_as_admin(next, admin, &key) ||
         FAIL(err, ERROR_DENIED, "its sealing key does not open for %s",
              policy_find_admin(next, &admin->pin)->name)) &&
        ((open_id(&key, next->sealed_parent_key, &key) && is_parent_key(&key, chain, sample)) ||
         FAIL(err, ERROR_DENIED, "its sealing key does not open the present one"));
    wipe(&key, sizeof(key));
    return ok;
}

bool rejection_secret_seal(const struct chain *chain, const struct identity *dealer,
                           const struct id *secret, struct buffer *sealed)
{
    if (chain->newest == NULL)
        return identity_seal(dealer, secret, sealed);
    return box_seal(&chain->newest->terms.sealing_key, SPAN_OF(secret->bytes), sealed) &&
           (chain_issuer(chain, &dealer->pin) == NULL || identity_seal(dealer, secret, sealed));
}

/* Tries the policy's key and then each ancestor's. It overwrites `key`. */
static bool open_from(const struct policy *policy, struct id *key, struct span sealed,
                      struct id *secret)
{
    for (; policy != NULL; policy = policy->older) {
        if (sealed.len >= BOXED_LEN && open_id(key, (struct span){sealed.data, BOXED_LEN}, secret))
            return true;
        if (!open_id(key, policy->terms.sealed_parent_key, key))
            return false;
    }
    return wrapping_key_unseal(key, sealed, secret);
}

bool rejection_secret_open(const struct chain *chain, const struct identity *identity,
                           struct span sealed, struct id *secret)
{
    if (sealed.len >= WRAPPED_LEN &&
        identity_unseal(identity,
                        (struct span){sealed.data + sealed.len - WRAPPED_LEN, WRAPPED_LEN}, secret))
        return true;
    struct id key;
    const struct policy *policy = chain->newest;
    while (policy != NULL && !open_as_admin(&policy->terms, identity, &key))
        policy = policy->older;
    bool ok = policy != NULL && open_from(policy, &key, sealed, secret);
    wipe(&key, sizeof(key));
    return ok;
}
