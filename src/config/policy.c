#include "config/policy.h"

#include "config/roster.h"
#include "crypto/context.h"
#include "crypto/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void put_terms(struct buffer *out, const struct policy_terms *terms)
{
    put_u8(out, POLICY_FORMAT);
    put_u64(out, terms->version);
    put_id(out, &terms->parent);
    put_u8(out, terms->quorum);
    put_u8(out, terms->admin_count);
    for (unsigned i = 0; i < terms->admin_count; i++) {
        put_text(out, terms->admins[i].name);
        put_id(out, &terms->admins[i].pin);
        put_blob(out, terms->admins[i].sealed_key);
    }
    put_u8(out, terms->issuer_count);
    for (unsigned i = 0; i < terms->issuer_count; i++) {
        put_text(out, terms->issuers[i].name);
        put_id(out, &terms->issuers[i].pin);
        put_text(out, terms->issuers[i].prefix);
        put_u32(out, terms->issuers[i].keys_max);
    }
    put_u8(out, terms->link_keys);
    put_u8(out, terms->backups);
    put_id(out, &terms->sealing_key);
    put_blob(out, terms->sealed_parent_key);
    put_blob(out, terms->roster);
    put_u8(out, terms->page_count);
    for (unsigned i = 0; i < terms->page_count; i++)
        put_id(out, &terms->pages[i]);
}

static unsigned get_count(struct reader *in, unsigned most)
{
    unsigned count = get_u8(in);
    reader_require(in, count <= most);
    return in->failed ? 0 : count;
}

static void get_terms(struct reader *in, struct policy_terms *terms)
{
    terms->version = get_u64(in);
    terms->parent = get_id(in);
    terms->quorum = get_u8(in);
    terms->admin_count = get_count(in, ADMINS_MAX);
    for (unsigned i = 0; i < terms->admin_count; i++) {
        get_name(in, terms->admins[i].name);
        terms->admins[i].pin = get_id(in);
        terms->admins[i].sealed_key = get_blob(in);
    }
    terms->issuer_count = get_count(in, ISSUERS_MAX);
    for (unsigned i = 0; i < terms->issuer_count; i++) {
        get_name(in, terms->issuers[i].name);
        terms->issuers[i].pin = get_id(in);
        get_name(in, terms->issuers[i].prefix);
        terms->issuers[i].keys_max = get_u32(in);
    }
    terms->link_keys = get_bool(in);
    terms->backups = get_bool(in);
    terms->sealing_key = get_id(in);
    terms->sealed_parent_key = get_blob(in);
    terms->roster = get_blob(in);
    terms->page_count = get_count(in, MANIFEST_PAGES_MAX);
    for (unsigned i = 0; i < terms->page_count; i++)
        terms->pages[i] = get_id(in);
    reader_require(in, terms->version > 0);
}

/* Admins and issuers in one list, since no two of them may share a name or a key. */
static const char *holder_at(const struct policy_terms *terms, unsigned at, const struct id **pin)
{
    bool is_admin = at < terms->admin_count;
    *pin = is_admin ? &terms->admins[at].pin : &terms->issuers[at - terms->admin_count].pin;
    return is_admin ? terms->admins[at].name : terms->issuers[at - terms->admin_count].name;
}

static bool check_holders(const struct policy_terms *terms, const struct roster *roster,
                          struct error *err)
{
    for (unsigned i = 0; i < terms->admin_count + terms->issuer_count; i++) {
        const struct id *pin = NULL;
        const char *name = holder_at(terms, i, &pin);
        if (roster_find_pin(roster, pin) != 0 || id_equal(pin, &roster->cron))
            return FAIL(err, ERROR_ARGUMENT, "the pin of %s is a node's or cron's", name);
        for (unsigned j = 0; j < i; j++) {
            const struct id *other_pin = NULL;
            const char *other = holder_at(terms, j, &other_pin);
            if (strcmp(name, other) == 0)
                return FAIL(err, ERROR_ARGUMENT, "two admins or issuers are named %s", name);
            if (id_equal(pin, other_pin))
                return FAIL(err, ERROR_ARGUMENT, "%s and %s have the same pin", other, name);
        }
    }
    return true;
}

static bool check_terms(const struct policy_terms *terms, struct error *err)
{
    if (terms->quorum < 1 || terms->quorum > terms->admin_count)
        return FAIL(err, ERROR_ARGUMENT, "quorum %u is impossible with %u admins", terms->quorum,
                    terms->admin_count);
    struct roster roster;
    struct entry *entry = entry_parse(terms->roster, err);
    bool ok = entry != NULL && roster_decode(&roster, entry, err);
    free(entry);
    return ok && check_holders(terms, &roster, err);
}

static bool parse_fields(struct policy *policy, struct error *err)
{
    struct reader in = reader_of(policy->encoded);
    unsigned format = get_u8(&in);
    if (format > POLICY_FORMAT)
        return FAIL(err, ERROR_VERSION, "policy format %u needs a newer Hermes", format);
    get_terms(&in, &policy->terms);
    struct span terms = {policy->encoded.data, policy->encoded.len - in.rest.len};
    policy->signatures = get_signatures(&in);
    if (!reader_done(&in) || format != POLICY_FORMAT)
        return FAIL(err, ERROR_MALFORMED, "a policy is malformed");
    if (!hash_in_domain("hermes policy", terms, &policy->hash) ||
        !hash_in_domain("hermes proposed policy", SPAN_OF(policy->hash.bytes),
                        &policy->proposal_hash))
        return FAIL_OPENSSL(err, "hash");
    return check_terms(&policy->terms, err);
}

struct policy *policy_parse(struct span encoded, struct error *err)
{
    if (encoded.len == 0 || encoded.len > POLICY_MAX) {
        error_set(err, ERROR_MALFORMED, "a policy is empty or too long");
        return NULL;
    }
    struct policy *policy = calloc(1, sizeof(*policy) + encoded.len);
    if (policy == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    memcpy(policy->storage, encoded.data, encoded.len);
    policy->encoded = (struct span){policy->storage, encoded.len};
    if (parse_fields(policy, err))
        return policy;
    free(policy);
    return NULL;
}

/* Frees the signatures. */
static struct policy *assemble(const struct policy_terms *terms, struct buffer *signatures,
                               struct error *err)
{
    struct buffer out = {0};
    put_terms(&out, terms);
    put_nested(&out, signatures);
    struct policy *policy =
        !out.failed || FAIL_MEMORY(err) ? policy_parse(buffer_span(&out), err) : NULL;
    buffer_free(&out);
    return policy;
}

void put_unsigned_policy(struct buffer *out, const struct policy *policy)
{
    put_terms(out, &policy->terms);
    put_blob(out, NO_BYTES);
}

struct policy *policy_draft(const struct policy_terms *terms, struct error *err)
{
    return assemble(terms, &(struct buffer){0}, err);
}

struct policy *policy_add_signature(const struct policy *policy, const struct identity *admin,
                                    struct error *err)
{
    struct buffer signatures = {0};
    signatures.failed |= !signatures_add(policy->signatures, admin, &policy->hash, &signatures);
    return assemble(&policy->terms, &signatures, err);
}

const struct policy_admin *policy_find_admin(const struct policy_terms *terms, const struct id *pin)
{
    for (unsigned i = 0; i < terms->admin_count; i++) {
        if (id_compare_var(&terms->admins[i].pin, pin) == 0)
            return &terms->admins[i];
    }
    return NULL;
}

const struct policy_issuer *policy_find_issuer(const struct policy_terms *terms,
                                               const struct id *pin)
{
    for (unsigned i = 0; i < terms->issuer_count; i++) {
        if (id_compare_var(&terms->issuers[i].pin, pin) == 0)
            return &terms->issuers[i];
    }
    return NULL;
}

admin_set policy_signers(const struct policy_terms *terms, struct span signatures,
                         const struct id *hash)
{
    admin_set signers = 0;
    for (size_t at = 0; at < signatures_count(signatures); at++) {
        struct id pin = signatures_pin(signatures, at);
        const struct policy_admin *admin = policy_find_admin(terms, &pin);
        if (admin != NULL && signatures_verify(signatures, at, hash))
            signers |= 1U << (admin - terms->admins);
    }
    return signers;
}

bool policy_is_quorum(const struct policy_terms *terms, admin_set admins)
{
    return (unsigned)__builtin_popcount(admins) >= terms->quorum;
}

const char *policy_admin_names(const struct policy_terms *terms, admin_set admins,
                               char text[static ADMIN_LIST_SIZE])
{
    size_t used = 0;
    (void)snprintf(text, ADMIN_LIST_SIZE, "none");
    for (unsigned i = 0; i < terms->admin_count; i++) {
        if ((admins >> i & 1) != 0)
            used += (size_t)snprintf(text + used, ADMIN_LIST_SIZE - used, "%s%s",
                                     used > 0 ? ", " : "", terms->admins[i].name);
    }
    return text;
}
