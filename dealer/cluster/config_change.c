#include "dealer/cluster/config_change.h"

#include "crypto/random.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "dealer/cluster/records.h"
#include "protocol/admin_message.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* A little longer than a node keeps the lock of an admin who has gone silent. */
#define LOCK_PATIENCE 70000

unsigned change_majority(const struct cluster *cluster, const struct arguments *arguments)
{
    return has_flag(arguments, FLAG_UNSAFE) ? 1 : cluster_majority(cluster);
}

static bool take_lock_reply(void *context, unsigned node, struct message *reply, struct error *err)
{
    bool held = get_lock(&reply->body);
    (void)context;
    (void)node;
    return message_done(reply, err) &&
           (held || FAIL(err, ERROR_BUSY, "another admin command is running"));
}

static node_set set_locks(struct cluster *cluster, bool acquire)
{
    struct buffer body = {0};
    put_lock(&body, acquire);
    return cluster_ask(cluster, MESSAGE_LOCK, &body, take_lock_reply, NULL);
}

/* Competing admins each unlock and wait a random time, so that one of them gets a majority. */
static void back_off(struct cluster *cluster)
{
    uint8_t pause = 0;
    (void)set_locks(cluster, false);
    (void)poll(NULL, 0, random_bytes(&pause, sizeof(pause)) ? 1 + pause / 2 : 100);
}

bool change_check_standing(const struct cluster *cluster, struct error *err)
{
    const struct credentials *own = &cluster->credentials;
    return signers_admin_count(&cluster->signers, &own->chain) > 0 ||
           cluster_issuer(cluster) != NULL ||
           FAIL(err, ERROR_DENIED,
                "%s is not an %s under policy %" PRIu64 "; use the file of one that "
                "'hermes-dealer policy show' lists",
                cluster->signers.files[0].path, role_name(own->role), chain_version(&own->chain));
}

static bool check_fresh(const struct cluster *cluster, struct error *err)
{
    return cluster->trusts_newest ||
           signers_check_fresh(&cluster->signers, &cluster->credentials.chain, err);
}

bool change_check_quorum(const struct cluster *cluster, const char *cure, struct error *err)
{
    char names[ADMIN_LIST_SIZE];
    struct policy_terms terms;
    chain_terms(&cluster->credentials.chain, &terms);
    admin_set present = signers_among(&cluster->signers, &terms);
    if (!policy_is_quorum(&terms, present))
        return FAIL(err, ERROR_DENIED,
                    "this needs a quorum of %u admins and has %s; give each one's file with "
                    "--identity%s",
                    terms.quorum, policy_admin_names(&terms, present, names), cure);
    return check_fresh(cluster, err);
}

bool change_check_owner(const struct cluster *cluster, const struct key_entry *key,
                        struct error *err)
{
    const struct policy_issuer *issuer = cluster_issuer(cluster);
    return issuer == NULL || issuer_owns(issuer, key) ||
           FAIL(err, ERROR_DENIED, "key %s does not belong to issuer %s; ask the admins", key->name,
                issuer->name);
}

static bool lock_majority(struct cluster *cluster, const struct arguments *arguments,
                          struct error *err)
{
    for (millis started = clock_monotonic();;) {
        uint64_t roster_generation = cluster_roster(cluster)->generation;
        node_set locked = set_locks(cluster, true);
        cluster_poll(cluster);
        if (!check_fresh(cluster, err))
            return false;
        node_set up = cluster_up(cluster);
        unsigned majority = change_majority(cluster, arguments);
        if (!cluster_require(cluster, up, majority, "a change", err))
            return false;
        if (cluster_roster(cluster)->generation != roster_generation)
            continue;
        /* Even --unsafe must lock a majority of the nodes that it can reach. */
        majority = majority > set_size(up) / 2 ? majority : set_size(up) / 2 + 1;
        /* Waiting helps against another admin's lock, but not against a denial. */
        bool hopeless = set_size(up & ~cluster_denying(cluster, up & ~locked)) < majority;
        if (set_size(locked & up) >= majority || hopeless ||
            clock_monotonic() - started >= LOCK_PATIENCE)
            return cluster_require(cluster, locked & up, majority, "a change", err);
        back_off(cluster);
    }
}

bool change_enter(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    cluster->is_proposing = has_flag(arguments, FLAG_PROPOSAL);
    if (cluster->credentials.chain.newest == NULL && !cluster->is_proposing)
        return lock_majority(cluster, arguments, err);
    if (!change_check_standing(cluster, err))
        return false;
    if (cluster->is_proposing || cluster_issuer(cluster) != NULL) {
        cluster_poll(cluster);
        return check_fresh(cluster, err) &&
               cluster_require(cluster, cluster_up(cluster), change_majority(cluster, arguments),
                               "a change", err);
    }
    return change_check_quorum(cluster, arguments->may_propose ? PROPOSAL_ADVICE : "", err) &&
           cluster_claim_quorum(cluster, err) && lock_majority(cluster, arguments, err);
}

bool change_begin(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    if (!cluster_connect(cluster, arguments->value[FLAG_NODE], err))
        return false;
    if (has_flag(arguments, FLAG_PROPOSAL) &&
        (cluster->credentials.chain.newest == NULL || cluster->credentials.role == ROLE_ISSUER))
        return FAIL(err, ERROR_ARGUMENT, "%s needs no approval; leave out --proposal",
                    cluster->credentials.role == ROLE_ISSUER ? "an issuer"
                                                             : "without a policy, the admin");
    bool ok = change_enter(cluster, arguments, err);
    /* The nodes' totals differ while they take the change, and are not needed again. */
    cluster->focus.adds_key = cluster->focus.adds_client = false;
    return ok;
}

/*
 * A proposal takes the very next generation. Any later change to its subject then reaches or passes
 * it, so the signed entry itself shows when it has become stale.
 */
static uint64_t generation_above(const struct cluster *cluster, uint64_t highest)
{
    uint64_t date = (uint64_t)latest(clock_date(), 0);
    uint64_t next = highest < UINT64_MAX ? highest + 1 : highest;
    return next > date || (cluster->is_proposing && highest > 0) ? next : date;
}

uint64_t change_generation(struct cluster *cluster, const struct id *subject)
{
    uint64_t *highest = &cluster->survey.highest_generation;
    if (cluster->credentials.chain.newest == NULL) {
        *highest = generation_above(cluster, *highest);
        return *highest;
    }
    if (subject == NULL)
        return generation_above(cluster, 0);
    const struct survey_item *item = table_find(&cluster->survey.items, subject);
    uint64_t own = item != NULL ? item->entry->generation : 0;
    if (id_equal(&cluster->last_signed.subject, subject) && cluster->last_signed.generation > own)
        own = cluster->last_signed.generation;
    return generation_above(cluster, own);
}

uint64_t change_roster_generation(struct cluster *cluster)
{
    return cluster->credentials.chain.newest == NULL
               ? change_generation(cluster, NULL)
               : generation_above(cluster, records_roster_generation(cluster));
}

static bool add_signature(struct entry **entry, const struct identity *signer, struct error *err)
{
    struct entry *longer = entry_add_signature(*entry, signer, err);
    if (longer == NULL)
        return false;
    free(*entry);
    *entry = longer;
    return true;
}

bool change_add_signatures(const struct cluster *cluster, struct entry **entry, struct error *err)
{
    const struct chain *chain = &cluster->credentials.chain;
    enum signer signer = (*entry)->origin.signer;
    size_t needed = signer == SIGNER_QUORUM ? chain_quorum(chain) : 1;
    for (size_t i = 0; i < cluster->signers.count; i++) {
        const struct identity *identity = &cluster->signers.files[i].identity;
        if (signatures_count((*entry)->signatures) < needed &&
            (signer == SIGNER_ISSUER || chain_admin_name(chain, &identity->pin) != NULL) &&
            !add_signature(entry, identity, err))
            return false;
    }
    return true;
}

/* A revocation names no policy and is urgent, so it does not wait for a file to be updated. */
static bool choose_signer(const struct cluster *cluster, struct entry *fields, struct error *err)
{
    bool is_revocation = fields->kind == ENTRY_TOMBSTONE && !id_is_zero(&fields->pin);
    const struct policy_issuer *issuer = cluster_issuer(cluster);
    if (!change_check_standing(cluster, err) || (!is_revocation && !check_fresh(cluster, err)))
        return false;
    if (issuer != NULL || is_revocation) {
        fields->origin.signer = issuer != NULL ? SIGNER_ISSUER : SIGNER_ADMIN;
        return true;
    }
    fields->origin.signer = SIGNER_QUORUM;
    fields->origin.policy = *chain_hash(&cluster->credentials.chain);
    return cluster->is_proposing || change_check_quorum(cluster, "", err);
}

/* Every entry that changes a running cluster is signed here. Consumes `body`. */
static struct entry *sign(struct cluster *cluster, struct entry *fields, struct buffer *body,
                          struct error *err)
{
    if (cluster->credentials.chain.newest == NULL)
        return entry_sign(&cluster->credentials.identity, fields->kind,
                          id_is_zero(&fields->pin) ? &fields->key_id : &fields->pin,
                          fields->generation, body, err);
    fields->body = buffer_span(body);
    bool ok = (!body->failed || FAIL_MEMORY(err)) && choose_signer(cluster, fields, err);
    struct entry *entry = ok ? entry_draft(fields, err) : NULL;
    buffer_free(body);
    if (entry == NULL || !change_add_signatures(cluster, &entry, err)) {
        free(entry);
        return NULL;
    }
    cluster->last_signed.subject = entry->subject;
    cluster->last_signed.generation = entry->generation;
    return entry;
}

struct entry *change_sign_roster(struct cluster *cluster, const struct roster *roster,
                                 struct error *err)
{
    struct buffer body = {0};
    struct entry fields = {.kind = ENTRY_ROSTER, .generation = roster->generation};
    return put_roster_body(&body, roster, err) ? sign(cluster, &fields, &body, err) : NULL;
}

struct entry *change_sign_key(struct cluster *cluster, const struct key_entry *key,
                              struct error *err)
{
    struct buffer body = {0};
    struct entry fields = {.kind = ENTRY_KEY,
                           .generation = key->generation,
                           .key_id = key->id,
                           .origin.owner = key->owner};
    put_key_body(&body, key);
    return sign(cluster, &fields, &body, err);
}

struct entry *change_sign_client(struct cluster *cluster, const struct client_entry *client,
                                 const struct key_owner *owner, struct error *err)
{
    struct buffer body = {0};
    struct entry fields = {.kind = ENTRY_CLIENT,
                           .generation = client->generation,
                           .key_id = client->key_id,
                           .pin = client->pin,
                           .origin.owner = *owner};
    put_client_body(&body, client);
    return sign(cluster, &fields, &body, err);
}

struct entry *change_sign_tombstone(struct cluster *cluster, const struct target *target,
                                    struct buffer *body, struct error *err)
{
    struct id subject = target->key_id;
    body->failed |=
        !id_is_zero(&target->pin) && !client_subject(&target->key_id, &target->pin, &subject);
    struct entry fields = {.kind = ENTRY_TOMBSTONE,
                           .generation = change_generation(cluster, &subject),
                           .key_id = target->key_id,
                           .pin = target->pin,
                           .origin.owner = target->owner};
    return sign(cluster, &fields, body, err);
}

node_set change_offer(struct cluster *cluster, const struct entry *entry)
{
    struct buffer body = {0};
    put_store_request(&body, entry->encoded);
    return cluster_ask(cluster, MESSAGE_STORE, &body, NULL, NULL);
}

bool change_store(struct cluster *cluster, const struct entry *entry, unsigned needed,
                  struct error *err)
{
    cluster->stored = change_offer(cluster, entry);
    return cluster_require(cluster, cluster->stored, needed, "storing the change", err);
}

bool store_tombstone(struct cluster *cluster, const struct target *target, unsigned needed,
                     struct error *err)
{
    struct entry *tombstone = change_sign_tombstone(cluster, target, &(struct buffer){0}, err);
    bool ok = tombstone != NULL && change_store(cluster, tombstone, needed, err);
    free(tombstone);
    return ok;
}

void change_print_absent(const struct cluster *cluster, node_set nodes)
{
    const struct roster *roster = cluster_roster(cluster);
    FOR_EACH_NODE (i, nodes & roster->nodes & ~cluster->stored)
        printf("Node %s will take the change from the others once it is well: %s.\n",
               roster->node[i].name, cluster->calls.node[i].why.text);
}
