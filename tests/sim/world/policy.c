#include "world/policy.h"

#include "protocol/policy_message.h"

#include <stdlib.h>

static bool has_admin(admin_set admins, unsigned at)
{
    return (admins >> at & 1) != 0;
}

/* Not in sim_new, so that a seed without a policy draws the same numbers. */
static void draw_identities(struct sim *sim)
{
    struct error err;
    if (!id_is_zero(&sim->admins[1].pin))
        return;
    for (unsigned i = 1; i < SIM_ADMINS; i++)
        sim_require(identity_generate(&sim->admins[i], &err), &err);
    for (unsigned i = 0; i < SIM_ISSUERS; i++)
        sim_require(identity_generate(&sim->issuers[i], &err), &err);
}

admin_set sim_quorum(const struct sim *sim)
{
    admin_set quorum = 0;
    unsigned count = 0;
    for (unsigned i = 0; i < SIM_ADMINS && count < chain_quorum(&sim->chain); i++) {
        if (chain_admin_name(&sim->chain, &sim->admins[i].pin) != NULL) {
            quorum |= 1U << i;
            count++;
        }
    }
    return quorum;
}

static const struct id *first_admin(const struct sim *sim)
{
    return &sim->admins[__builtin_ctz(sim_quorum(sim))].pin;
}

static void list_if_valid(const struct sim *sim, struct buffer *digests, const struct entry *entry)
{
    struct error ignored;
    struct id digest;
    if (entry_is_valid(entry, &sim->chain, &ignored) && entry_digest(entry, &digest))
        put_id(digests, &digest);
}

static void list_entries(const struct sim *sim, struct buffer *digests)
{
    FOR_EACH_NODE (i, sim_running(sim)) {
        const struct table *items = &node_keyring(sim->host[i].node)->items;
        for (size_t row = 0; row < items->count; row++)
            list_if_valid(sim, digests, ((const struct config_item *)items->rows[row])->entry);
    }
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        if ((at->holders | at->adopters) != 0) {
            list_if_valid(sim, digests, at->record->fields.key_entry);
            list_if_valid(sim, digests, at->record->fields.roster_entry);
        }
    }
}

struct policy *sim_policy_draft(struct sim *sim, struct sim_policy wish, struct manifest *manifest)
{
    struct error err;
    struct buffer digests = {0};
    struct policy_terms terms = {.version = chain_version(&sim->chain) + 1,
                                 .parent = *chain_hash(&sim->chain),
                                 .quorum = wish.quorum,
                                 .issuer_count = wish.issuers,
                                 .link_keys = wish.link_keys,
                                 .backups = wish.backups,
                                 .roster = sim->roster_entry->encoded};
    draw_identities(sim);
    for (unsigned i = 0; i < SIM_ADMINS; i++) {
        if (!has_admin(wish.admins, i))
            continue;
        struct policy_admin *admin = &terms.admins[terms.admin_count++];
        (void)snprintf(admin->name, NAME_SIZE, "a%u", i);
        admin->pin = sim->admins[i].pin;
    }
    for (unsigned i = 0; i < wish.issuers; i++) {
        (void)snprintf(terms.issuers[i].name, NAME_SIZE, "i%u", i);
        (void)snprintf(terms.issuers[i].prefix, NAME_SIZE, "i%u-", i);
        terms.issuers[i].pin = sim->issuers[i].pin;
        terms.issuers[i].keys_max = wish.keys_max;
    }
    list_entries(sim, &digests);
    sim_require(
        manifest_build(manifest, (struct id *)digests.data, digests.len / ID_LEN, &terms, &err),
        &err);
    buffer_free(&digests);
    struct policy *draft = policy_draft(&terms, &err);
    sim_require(draft != NULL, &err);
    return draft;
}

struct policy *sim_policy_sign(const struct sim *sim, struct policy *draft, admin_set signers)
{
    struct error err;
    for (unsigned i = 0; i < SIM_ADMINS; i++) {
        if (!has_admin(signers, i))
            continue;
        struct policy *next = policy_add_signature(draft, &sim->admins[i], &err);
        sim_require(next != NULL, &err);
        free(draft);
        draft = next;
    }
    return draft;
}

void sim_call_again(struct sim *sim, const struct sim_call *call, enum message_type type,
                    struct span body)
{
    struct buffer request = {0};
    put_request_header(&request, type, 1);
    put_span(&request, body);
    sim_inject(sim, call->link, buffer_span(&request));
    buffer_free(&request);
}

bool sim_await_nth(struct sim *sim, struct sim_call *call, unsigned number, struct message *reply,
                   struct error *err)
{
    SIM_RUN_UNTIL(sim, call->closed || call->reply_count >= number, SIM_ANSWER_PATIENCE);
    if (call->reply_count < number)
        return FAIL(err, ERROR_UNREACHABLE, "a node does not answer");
    struct reader replies = reader_of(buffer_span(&call->replies));
    for (unsigned n = 1; n < number; n++)
        (void)get_blob(&replies);
    return message_parse(get_blob(&replies), reply, err) && message_is_granted(reply, err);
}

/* Appends a list of signatures. */
static void put_signed_by(const struct sim *sim, struct buffer *out, const struct id *hash,
                          admin_set signers)
{
    struct buffer list = {0};
    for (unsigned i = 0; i < SIM_ADMINS; i++) {
        if (!has_admin(signers, i))
            continue;
        struct buffer longer = {0};
        sim_require(signatures_add(buffer_span(&list), &sim->admins[i], hash, &longer),
                    &(struct error){.text = "an admin cannot sign"});
        buffer_free(&list);
        list = longer;
    }
    put_span(out, buffer_span(&list));
    buffer_free(&list);
}

void sim_put_proposal(const struct sim *sim, struct buffer *body, const struct policy *policy)
{
    admin_set signers = 0;
    struct buffer list = {0};
    for (size_t at = 0; at < signatures_count(policy->signatures); at++) {
        struct id pin = signatures_pin(policy->signatures, at);
        for (unsigned i = 0; i < SIM_ADMINS; i++)
            signers |= id_equal(&pin, &sim->admins[i].pin) ? 1U << i : 0;
    }
    put_signed_by(sim, &list, &policy->proposal_hash, signers);
    put_proposal(body, policy, buffer_span(&list));
    buffer_free(&list);
}

struct sim_call *sim_policy_send(struct sim *sim, const struct id *pin, unsigned node,
                                 const struct policy *policy, const struct manifest *manifest)
{
    struct buffer body = {0};
    sim_put_proposal(sim, &body, policy);
    struct sim_call *call = sim_call(sim, pin, node, MESSAGE_PROPOSE, buffer_span(&body));
    for (unsigned i = 0; manifest != NULL && i < policy->terms.page_count; i++) {
        buffer_truncate(&body, 0);
        put_id(&body, &policy->terms.pages[i]);
        put_blob(&body, buffer_span(&manifest->pages[i]));
        sim_call_again(sim, call, MESSAGE_MANIFEST, buffer_span(&body));
    }
    buffer_truncate(&body, 0);
    put_u64(&body, policy->terms.version);
    put_id(&body, &policy->hash);
    put_blob(&body, policy->encoded);
    put_blob(&body, NO_BYTES);
    sim_call_again(sim, call, MESSAGE_POLICY, buffer_span(&body));
    buffer_free(&body);
    return call;
}

void sim_set_policy(struct sim *sim, struct sim_policy wish, node_set nodes)
{
    struct manifest manifest = {0};
    struct sim_call *calls[NODE_SLOTS] = {0};
    struct policy *draft = sim_policy_draft(sim, wish, &manifest);
    struct policy *policy = sim_policy_sign(sim, draft, sim_quorum(sim) | wish.admins);
    sim_trace(sim, "the admins apply a policy on %#x", nodes);
    chain_append(&sim->chain, policy);
    sim->chain.manifest = manifest;
    FOR_EACH_NODE (i, nodes)
        calls[i] = sim_policy_send(sim, first_admin(sim), i, policy, &manifest);
    FOR_EACH_NODE (i, nodes) {
        struct message reply;
        struct error err;
        if (!sim_await_nth(sim, calls[i], 2 + policy->terms.page_count, &reply, &err))
            sim_trace(sim, "n%u does not take the policy: %s", i, err.text);
        sim_hang_up(sim, calls[i]);
    }
}

struct entry *sim_sign_as(const struct sim *sim, const struct entry *fields, admin_set signers)
{
    struct error err;
    struct entry *entry = entry_draft(fields, &err);
    sim_require(entry != NULL, &err);
    for (unsigned i = 0; i < SIM_ADMINS; i++) {
        if (!has_admin(signers, i))
            continue;
        struct entry *next = entry_add_signature(entry, &sim->admins[i], &err);
        sim_require(next != NULL, &err);
        free(entry);
        entry = next;
    }
    return entry;
}

struct entry *sim_sign(const struct sim *sim, struct entry *entry)
{
    sim_require(entry != NULL, &(struct error){.text = "an entry cannot be signed"});
    if (sim->chain.newest == NULL)
        return entry;
    struct entry fields = {.kind = entry->kind,
                           .generation = entry->generation,
                           .key_id = entry->subject,
                           .origin = {SIGNER_QUORUM, .policy = *chain_hash(&sim->chain)},
                           .body = entry->body};
    if (entry->kind == ENTRY_CLIENT) {
        struct reader body = reader_of(entry->body);
        fields.pin = entry->subject;
        fields.key_id = get_id(&body);
    }
    struct entry *result = sim_sign_as(sim, &fields, sim_quorum(sim));
    free(entry);
    return result;
}

void sim_put_quorum(const struct sim *sim, struct buffer *body, link_id link,
                    const struct id *tester, admin_set signers)
{
    struct id hash;
    struct id exporter = sim_exporter(link);
    struct buffer list = {0};
    sim_require(quorum_hash(chain_hash(&sim->chain), &exporter, tester, &hash),
                &(struct error){.text = "no hash"});
    put_signed_by(sim, &list, &hash, signers);
    put_id(body, tester);
    put_nested(body, &list);
}

struct sim_call *sim_admin_call(struct sim *sim, unsigned node, enum message_type type,
                                struct span body)
{
    if (chain_quorum(&sim->chain) == 1)
        return sim_call(sim, first_admin(sim), node, type, body);
    struct buffer quorum = {0};
    link_id next_link = sim->network.end_count + 1;
    sim_put_quorum(sim, &quorum, next_link, &(struct id){0}, sim_quorum(sim));
    struct sim_call *call =
        sim_call(sim, first_admin(sim), node, MESSAGE_QUORUM, buffer_span(&quorum));
    buffer_free(&quorum);
    sim_call_again(sim, call, type, body);
    return call;
}

bool sim_admin_await(struct sim *sim, struct sim_call *call, struct message *reply,
                     struct error *err)
{
    return sim_await_nth(sim, call, chain_quorum(&sim->chain) == 1 ? 1 : 2, reply, err);
}
