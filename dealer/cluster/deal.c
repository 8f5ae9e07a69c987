#include "dealer/cluster/deal.h"

#include "crypto/context.h"
#include "crypto/key_family.h"
#include "crypto/random.h"
#include "crypto/rsa/import.h"
#include "crypto/share_ops.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "dealer/policy/sealing.h"
#include "protocol/admin_message.h"
#include "protocol/epoch_rules.h"

#include <openssl/x509.h>
#include <stdio.h>
#include <stdlib.h>

/* The parts of a key entry that come from the key itself. */
struct key_parts {
    struct buffer encoded;
    struct public_key public_key;
    struct buffer spki;
    struct buffer sealed;
};

bool deal_key_matches(const EVP_PKEY *secret, const struct key_entry *key)
{
    struct buffer encoded = {0};
    struct error ignored;
    bool same = put_public_key(&encoded, secret, &ignored) &&
                span_equal_var(buffer_span(&encoded), key->public_key);
    buffer_free(&encoded);
    return same;
}

static bool put_spki(struct buffer *spki, const EVP_PKEY *key)
{
    int len = key != NULL ? i2d_PUBKEY(key, NULL) : 0;
    uint8_t *out = len > 0 ? buffer_extend(spki, (size_t)len) : NULL;
    return out != NULL && i2d_PUBKEY(key, &out) == len;
}

/* Fills in the rest from parts->encoded. A generated key has no `secret`, and needs none. */
static bool complete_parts(struct key_parts *parts, const EVP_PKEY *secret,
                           const struct credentials *dealer, struct error *err)
{
    const struct public_key *key = &parts->public_key;
    if (!public_key_decode(&parts->public_key, buffer_span(&parts->encoded), err))
        return false;
    const struct key_family_ops *family = key_family_of(key->family);
    EVP_PKEY *converted = family->to_openssl != NULL ? family->to_openssl(key) : NULL;
    struct id rejection_secret;
    bool ok = put_spki(&parts->spki, family->to_openssl != NULL ? converted : secret);
    if (ok && (family->operations & 1 << OPERATION_DECRYPT) != 0)
        ok = rsa_rejection_secret(key->rsa, secret, &rejection_secret) &&
             rejection_secret_seal(&dealer->chain, &dealer->identity, &rejection_secret,
                                   &parts->sealed);
    wipe(&rejection_secret, sizeof(rejection_secret));
    EVP_PKEY_free(converted);
    return ok || FAIL_OPENSSL(err, "export the key");
}

static void free_parts(struct key_parts *parts)
{
    buffer_free(&parts->encoded);
    public_key_free(&parts->public_key);
    buffer_free(&parts->spki);
    buffer_free(&parts->sealed);
}

bool deal_new_key_id(const struct cluster *cluster, enum key_source source, struct id *key_id,
                     struct key_owner *owner, struct error *err)
{
    const struct policy_issuer *issuer = cluster_issuer(cluster);
    struct id *random = issuer != NULL ? &owner->nonce : key_id;
    *owner = (struct key_owner){0};
    if (!random_bytes(random, sizeof(*random)))
        return FAIL_RANDOM(err);
    key_source_mark(random, source);
    if (issuer == NULL)
        return true;
    (void)snprintf(owner->name, sizeof(owner->name), "%s", issuer->name);
    return owned_key_id(owner, key_id) || FAIL_OPENSSL(err, "hash");
}

/* A key that is dealt again keeps its id, name and public half, so its key files still work. */
static void describe_key(struct key_entry *key, const struct key_parts *parts, const char *name,
                         const struct survey_item *before)
{
    if (before != NULL) {
        *key = before->key;
        return;
    }
    *key = (struct key_entry){
        .public_key = buffer_span(&parts->encoded),
        .spki = buffer_span(&parts->spki),
        .sealed_rejection_secret = buffer_span(&parts->sealed),
    };
    (void)snprintf(key->name, sizeof(key->name), "%s", name);
}

static bool build_epoch(struct deal *deal, struct cluster *cluster, const struct key_entry *key,
                        const struct sharing *sharing, uint64_t highest, struct error *err)
{
    struct entry *entry = change_sign_key(cluster, key, err);
    const struct record_fields fields = {
        .key_entry = entry,
        .roster_entry = cluster->credentials.roster_entry,
        .number = highest < DEAL_NUMBER_MAX ? highest + 1 : DEAL_NUMBER_MAX,
        .eligible = key->scheme->is_additive ? sharing->members : ALL_NODES,
        .members = sharing->members,
        .commitments = buffer_span(&deal->dealt.commitments),
    };
    deal->record = entry != NULL ? record_build(&fields, err) : NULL;
    free(entry);
    return deal->record != NULL;
}

bool deal_check_releases(const struct cluster *cluster, const struct scheme *scheme,
                         struct error *err)
{
    node_set too_old = cluster_too_old_for(cluster, scheme);
    return too_old == 0 ||
           FAIL(err, ERROR_VERSION,
                "the release on node %s cannot hold an %s key; upgrade hermes-auxd there first",
                NAMES(cluster, too_old), scheme->name);
}

bool deal_prepare(struct deal *deal, struct cluster *cluster, const EVP_PKEY *secret,
                  const char *name, unsigned threshold, const struct survey_item *before,
                  struct error *err)
{
    struct key_parts parts = {0};
    struct key_entry key;
    unsigned nodes = set_size(cluster_roster(cluster)->nodes);
    const struct sharing sharing = {
        .key = &parts.public_key, .threshold = threshold, .members = cluster_up(cluster)};
    bool ok = put_public_key(&parts.encoded, secret, err) &&
              complete_parts(&parts, secret, &cluster->credentials, err);
    describe_key(&key, &parts, name, before);
    ok = ok && (before != NULL || deal_new_key_id(cluster, deal->source, &key.id, &key.owner, err));
    if (ok) {
        /* A key from a backup may be newer than any that the nodes have. */
        uint64_t next = change_generation(cluster, &key.id);
        key.generation =
            next > key.generation || key.generation == UINT64_MAX ? next : key.generation + 1;
        key.threshold = threshold;
        key.scheme = scheme_choose(&parts.public_key, nodes, threshold, err);
    }
    ok = ok && key.scheme != NULL && deal_check_releases(cluster, key.scheme, err) &&
         cluster_require(cluster, sharing.members, rule_quorum(nodes, threshold), "dealing the key",
                         err) &&
         share_ops_of(key.scheme)->deal(&sharing, secret, &deal->dealt, err) &&
         build_epoch(deal, cluster, &key, &sharing,
                     before != NULL ? cluster_key_health(cluster, before).highest_number : 0, err);
    free_parts(&parts);
    return ok;
}

bool deal_prepare_generated(struct deal *deal, struct cluster *cluster, const struct id *key_id,
                            const struct key_owner *owner, const char *name,
                            const struct group *group, struct span commitments, struct error *err)
{
    struct key_parts parts = {0};
    struct key_entry key;
    const struct sharing sharing = {.members = cluster_roster(cluster)->nodes};
    group->ops->put_public_key(&parts.encoded, group, commitments.data);
    put_span(&deal->dealt.commitments, commitments);
    bool ok = complete_parts(&parts, NULL, NULL, err);
    describe_key(&key, &parts, name, NULL);
    key.id = *key_id;
    key.owner = *owner;
    key.generation = change_generation(cluster, NULL);
    key.threshold = (unsigned)(commitments.len / group->point_len);
    key.scheme = group->scheme;
    ok = ok && build_epoch(deal, cluster, &key, &sharing, 0, err);
    free_parts(&parts);
    return ok;
}

static node_set send_shares(struct deal *deal, struct cluster *cluster)
{
    FOR_EACH_NODE (i, deal->record->fields.members) {
        struct buffer body = {0};
        put_deal_request(&body, &(struct deal_request){buffer_span(&deal->record->encoded),
                                                       buffer_span(&deal->dealt.shares[i])});
        body.failed |= deal->dealt.shares[i].failed;
        buffer_free(&deal->dealt.shares[i]);
        calls_send(&cluster->calls, node_bit(i), MESSAGE_DEAL, &body);
        buffer_free(&body);
    }
    return calls_collect(&cluster->calls, NULL, NULL, REPLY_PATIENCE);
}

static node_set poll_adopters(struct cluster *cluster, const struct record *record)
{
    cluster_poll(cluster);
    const struct survey_item *key = survey_key_by_id(&cluster->survey, &record->key.id);
    return key != NULL ? key_adopters(key, cluster_up(cluster), &record->epoch) : 0;
}

bool deal_deliver(struct deal *deal, struct cluster *cluster, struct error *err)
{
    const struct epoch *epoch = &deal->record->epoch;
    unsigned quorum = rule_quorum(set_size(epoch->nodes), epoch->threshold);
    node_set staged = send_shares(deal, cluster);
    if (!cluster_require(cluster, staged, quorum, "dealing the key", err))
        return false;

    node_set adopters = 0;
    millis started = clock_monotonic();
    do
        adopters = poll_adopters(cluster, deal->record);
    while (!set_within(staged & cluster_up(cluster), adopters) &&
           cluster_pause(started, set_size(adopters) >= quorum
                                      ? cluster_straggler_patience(cluster)
                                      : cluster_adoption_patience(cluster)));
    FOR_EACH_NODE (i, staged & cluster_up(cluster) & ~adopters)
        error_set(&cluster->calls.node[i].why, ERROR_TIMEOUT,
                  "it has its share but cannot confirm the others'; let the nodes reach each other "
                  "at their roster addresses");
    return cluster_require(cluster, adopters, quorum, "adopting the key", err);
}

void deal_free(struct deal *deal)
{
    record_release(deal->record);
    dealt_free(&deal->dealt);
}
