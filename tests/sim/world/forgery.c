#include "world/forgery.h"

#include "protocol/admin_message.h"

#include <stdlib.h>

struct sim_signer sim_as_admins(const struct sim *sim, admin_set admins)
{
    return (struct sim_signer){{SIGNER_QUORUM, .policy = *chain_hash(&sim->chain)},
                               .admins = admins};
}

struct sim_signer sim_as_issuer(const struct sim *sim, unsigned issuer,
                                const struct key_owner *owner)
{
    return (struct sim_signer){{SIGNER_ISSUER, .owner = *owner}, .issuer = &sim->issuers[issuer]};
}

/* Frees the body. */
static struct entry *forge(struct sim *sim, struct sim_signer signer, struct entry fields,
                           struct buffer *body)
{
    struct error err;
    struct entry *entry = NULL;
    fields.origin = signer.origin;
    fields.body = buffer_span(body);
    if (signer.origin.signer == SIGNER_FIRST_ADMIN)
        entry = entry_sign(&sim->admin, fields.kind,
                           id_is_zero(&fields.pin) ? &fields.key_id : &fields.pin,
                           fields.generation, body, &err);
    else
        entry = sim_sign_as(sim, &fields, signer.admins);
    if (signer.issuer != NULL) {
        struct entry *draft = entry;
        entry = entry_add_signature(draft, signer.issuer, &err);
        free(draft);
    }
    sim_require(entry != NULL, &err);
    buffer_free(body);
    return entry;
}

struct entry *sim_forge_grant(struct sim *sim, struct sim_signer signer, const struct id *key_id,
                              const struct id *pin, uint64_t generation)
{
    struct buffer body = {0};
    put_client_body(
        &body, &(struct client_entry){.key_id = *key_id, .name = "made", .rights = RIGHT_SIGN});
    const struct entry fields = {
        .kind = ENTRY_CLIENT, .generation = generation, .key_id = *key_id, .pin = *pin};
    return forge(sim, signer, fields, &body);
}

struct entry *sim_forge_tombstone(struct sim *sim, struct sim_signer signer,
                                  const struct id *key_id, const struct id *pin)
{
    static const struct id no_pin;
    const struct entry fields = {.kind = ENTRY_TOMBSTONE,
                                 .generation = 1,
                                 .key_id = *key_id,
                                 .pin = pin != NULL ? *pin : no_pin};
    return forge(sim, signer, fields, &(struct buffer){0});
}

struct entry *sim_forge_roster(struct sim *sim, struct sim_signer signer, uint64_t generation)
{
    struct buffer body = {0};
    put_span(&body, sim->roster_entry->body);
    return forge(sim, signer, (struct entry){.kind = ENTRY_ROSTER, .generation = generation},
                 &body);
}

struct sim_forged_deal sim_forge_deal(struct sim *sim, struct sim_signer signer,
                                      const struct sim_key *key, uint64_t generation)
{
    struct error err;
    struct buffer body = {0};
    struct sim_forged_deal deal = {0};
    node_set nodes = sim->roster.nodes;
    struct sharing sharing = {.key = &key->public_key, .threshold = 2, .members = nodes};
    struct key_entry described = {.scheme = scheme_choose(sharing.key, set_size(nodes), 2, &err),
                                  .threshold = 2,
                                  .public_key = buffer_span(&key->encoded)};
    sim_require(described.scheme != NULL &&
                    share_ops_of(described.scheme)->deal(&sharing, key->secret, &deal.dealt, &err),
                &err);
    (void)snprintf(described.name, sizeof(described.name), "%s", key->name);
    put_key_body(&body, &described);
    struct entry *entry = forge(
        sim, signer, (struct entry){.kind = ENTRY_KEY, .generation = generation, .key_id = key->id},
        &body);
    const struct record_fields fields = {.key_entry = entry,
                                         .roster_entry = sim->roster_entry,
                                         .number = 1,
                                         .eligible = ALL_NODES,
                                         .members = nodes,
                                         .commitments = buffer_span(&deal.dealt.commitments)};
    deal.record = record_build(&fields, &err);
    sim_require(deal.record != NULL, &err);
    free(entry);
    return deal;
}

void sim_forged_deal_free(struct sim_forged_deal *deal)
{
    record_release(deal->record);
    dealt_free(&deal->dealt);
}

bool sim_request(struct sim *sim, const struct id *pin, unsigned node, enum message_type type,
                 struct buffer *body, struct error *err)
{
    struct message reply;
    struct sim_call *call = pin != NULL ? sim_call(sim, pin, node, type, buffer_span(body))
                                        : sim_admin_call(sim, node, type, buffer_span(body));
    bool ok = pin != NULL ? sim_await_nth(sim, call, 1, &reply, err)
                          : sim_admin_await(sim, call, &reply, err);
    sim_hang_up(sim, call);
    buffer_free(body);
    return ok;
}

bool sim_stores(struct sim *sim, const struct id *pin, unsigned node, struct entry *entry,
                struct error *err)
{
    struct buffer body = {0};
    put_store_request(&body, entry->encoded);
    free(entry);
    return sim_request(sim, pin, node, MESSAGE_STORE, &body, err);
}

bool sim_deals(struct sim *sim, const struct id *pin, node_set nodes,
               const struct sim_forged_deal *deal, struct error *err)
{
    FOR_EACH_NODE (i, nodes) {
        struct buffer body = {0};
        put_deal_request(&body, &(struct deal_request){buffer_span(&deal->record->encoded),
                                                       buffer_span(&deal->dealt.shares[i])});
        if (!sim_request(sim, pin, i, MESSAGE_DEAL, &body, err))
            return false;
    }
    return true;
}

bool sim_lets_use(struct sim *sim, const struct id *pin, unsigned node, const struct sim_key *key,
                  struct error *err)
{
    static const uint8_t digest[16] = {1};
    struct buffer body = {0};
    put_use_request(&body, &(struct use_request){.key_id = key->id,
                                                 .request = {.operation = key->family->operation,
                                                             .input = SPAN_OF(digest)}});
    return sim_request(sim, pin, node, MESSAGE_USE, &body, err);
}

struct sim_owned_key sim_owned_key_new(struct sim *sim, unsigned issuer, const char *name,
                                       enum key_family family)
{
    struct sim_owned_key owned = {.key = sim_key_new(sim, family)};
    (void)snprintf(owned.owner.name, NAME_SIZE, "i%u", issuer);
    (void)snprintf(owned.key->name, NAME_SIZE, "%s", name);
    owned.owner.nonce = owned.key->id;
    sim_require(owned_key_id(&owned.owner, &owned.key->id), &(struct error){.text = "no hash"});
    return owned;
}

bool sim_issuer_deals(struct sim *sim, const struct sim_owned_key *owned, unsigned issuer,
                      uint64_t generation, node_set nodes, struct error *err)
{
    struct sim_forged_deal deal =
        sim_forge_deal(sim, sim_as_issuer(sim, issuer, &owned->owner), owned->key, generation);
    bool ok = sim_deals(sim, &sim->issuers[issuer].pin, nodes, &deal, err);
    sim_forged_deal_free(&deal);
    return ok;
}
