#include "config/chain.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_ADMIN_NAME "admin"

uint64_t chain_version(const struct chain *chain)
{
    return chain->newest != NULL ? chain->newest->terms.version : 0;
}

const struct id *chain_hash(const struct chain *chain)
{
    return chain->newest != NULL ? &chain->newest->hash : &chain->cluster;
}

const struct policy *chain_policy(const struct chain *chain, uint64_t version)
{
    const struct policy *policy = chain->newest;
    while (policy != NULL && policy->terms.version != version)
        policy = policy->older;
    return policy;
}

bool chain_contradicts(const struct chain *chain, uint64_t version, const struct id *hash)
{
    const struct policy *policy = chain_policy(chain, version);
    return policy != NULL && !id_equal(&policy->hash, hash);
}

bool chain_has_manifest(const struct chain *chain)
{
    return chain->newest == NULL ||
           manifest_first_missing(&chain->manifest, &chain->newest->terms) ==
               chain->newest->terms.page_count;
}

void chain_terms(const struct chain *chain, struct policy_terms *terms)
{
    if (chain->newest != NULL)
        *terms = chain->newest->terms;
    else
        *terms = (struct policy_terms){
            .quorum = 1, .admin_count = 1, .admins = {{FIRST_ADMIN_NAME, .pin = chain->cluster}}};
}

unsigned chain_quorum(const struct chain *chain)
{
    return chain->newest != NULL ? chain->newest->terms.quorum : 1;
}

bool chain_has_link_keys(const struct chain *chain)
{
    return chain->newest != NULL && chain->newest->terms.link_keys;
}

const char *chain_admin_name(const struct chain *chain, const struct id *pin)
{
    if (chain->newest == NULL)
        return id_compare_var(pin, &chain->cluster) == 0 ? FIRST_ADMIN_NAME : NULL;
    const struct policy_admin *admin = policy_find_admin(&chain->newest->terms, pin);
    return admin != NULL ? admin->name : NULL;
}

const struct policy_issuer *chain_issuer(const struct chain *chain, const struct id *pin)
{
    return chain->newest != NULL ? policy_find_issuer(&chain->newest->terms, pin) : NULL;
}

static bool check_quorum(const struct policy_terms *terms, const struct policy *policy,
                         struct span signatures, const struct id *hash, struct error *err)
{
    char names[ADMIN_LIST_SIZE];
    admin_set signers = policy_signers(terms, signatures, hash);
    return policy_is_quorum(terms, signers) ||
           FAIL(err, ERROR_DENIED,
                "policy %" PRIu64 " needs %u of the admins of policy %" PRIu64 ", and has %s",
                policy->terms.version, terms->quorum, terms->version,
                policy_admin_names(terms, signers, names));
}

static bool check_next(const struct chain *chain, const struct policy *next, struct span signatures,
                       const struct id *hash, struct error *err)
{
    struct policy_terms present;
    chain_terms(chain, &present);
    if (next->terms.version != present.version + 1 ||
        !id_equal(&next->terms.parent, chain_hash(chain)))
        return FAIL(err, ERROR_CONFLICT, "policy %" PRIu64 " does not follow this policy %" PRIu64,
                    next->terms.version, present.version);
    return check_quorum(&present, next, signatures, hash, err) &&
           check_quorum(&next->terms, next, signatures, hash, err);
}

bool chain_accepts(const struct chain *chain, const struct policy *next, struct error *err)
{
    return check_next(chain, next, next->signatures, &next->hash, err);
}

bool chain_accepts_proposal(const struct chain *chain, const struct policy *next,
                            struct span signatures, struct error *err)
{
    return check_next(chain, next, signatures, &next->proposal_hash, err);
}

void chain_append(struct chain *chain, struct policy *next)
{
    next->older = chain->newest;
    chain->newest = next;
    manifest_free(&chain->manifest);
}

static bool take(struct chain *chain, struct span encoded, bool is_trusted, struct error *err)
{
    struct policy *policy = policy_parse(encoded, err);
    if (policy == NULL || !(is_trusted || chain_accepts(chain, policy, err))) {
        free(policy);
        return false;
    }
    chain_append(chain, policy);
    return true;
}

bool chain_extend(struct chain *chain, struct span encoded, struct error *err)
{
    return take(chain, encoded, false, err);
}

static uint64_t first_version(const struct chain *chain)
{
    const struct policy *policy = chain->newest;
    while (policy != NULL && policy->older != NULL)
        policy = policy->older;
    return policy != NULL ? policy->terms.version : 1;
}

void put_chain(struct buffer *out, const struct chain *chain, bool newest_only)
{
    struct buffer policies = {0};
    const struct policy *policy =
        newest_only ? chain->newest : chain_policy(chain, first_version(chain));
    for (; policy != NULL; policy = chain_policy(chain, policy->terms.version + 1))
        put_blob(&policies, policy->encoded);
    put_nested(out, &policies);
}

bool get_chain(struct reader *in, struct chain *chain, bool may_begin_late, struct error *err)
{
    struct reader policies = reader_of(get_blob(in));
    while (reader_has_more(&policies)) {
        if (!take(chain, get_blob(&policies), may_begin_late && chain->newest == NULL, err))
            return false;
    }
    return !in->failed || FAIL(err, ERROR_MALFORMED, "a chain of policies is malformed");
}

bool chain_copy(struct chain *to, const struct chain *from, struct error *err)
{
    *to = (struct chain){.cluster = from->cluster};
    const struct policy *policy = chain_policy(from, first_version(from));
    for (; policy != NULL; policy = chain_policy(from, policy->terms.version + 1)) {
        if (!take(to, policy->encoded, true, err))
            return false;
    }
    return true;
}

void chain_free(struct chain *chain)
{
    while (chain->newest != NULL) {
        struct policy *policy = chain->newest;
        chain->newest = policy->older;
        free(policy);
    }
    manifest_free(&chain->manifest);
}
