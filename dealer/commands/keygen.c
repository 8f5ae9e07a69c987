/* The dealer's part of docs/protocols.md, "Generation". */
#include "base/secret/pages.h"
#include "crypto/context.h"
#include "dealer/changes/new_key.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "protocol/admin_message.h"
#include "protocol/epoch_rules.h"

#include <openssl/evp.h>
#include <stdio.h>

#define GENERATION_PATIENCE 15000

struct keygen {
    struct cluster *cluster;
    struct id key_id;
    struct key_owner owner;
    const struct group *group;
    unsigned threshold;
    struct buffer commitments; /* the first that a node reported */
    node_set agreeing;
};

static bool take_commitments(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct keygen *keygen = context;
    struct span commitments = get_blob(&reply->body);
    if (!message_done(reply, err))
        return false;
    if (commitments.len == 0)
        return true;
    if (keygen->agreeing == 0)
        put_span(&keygen->commitments, commitments);
    keygen->agreeing |= node_bit(node);
    return (commitments.len == keygen->threshold * keygen->group->point_len &&
            span_equal_var(commitments, buffer_span(&keygen->commitments))) ||
           FAIL(err, ERROR_WRONG_ANSWER, "it reports another key than some other node does");
}

static bool ask_all(struct keygen *keygen, node_set leader, struct error *err)
{
    struct cluster *cluster = keygen->cluster;
    node_set nodes = cluster_roster(cluster)->nodes;
    FOR_EACH_NODE (i, nodes) {
        struct buffer body = {0};
        const struct generate_request request = {keygen->key_id, keygen->group->id,
                                                 keygen->threshold, set_has(leader, i)};
        put_generate_request(&body, &request);
        if (cluster_issuer(cluster) != NULL)
            put_id(&body, &keygen->owner.nonce);
        cluster_send(cluster, node_bit(i), MESSAGE_GENERATE, &body);
    }
    node_set willing = calls_collect(&cluster->calls, take_commitments, keygen, REPLY_PATIENCE);
    return cluster_require(cluster, willing, set_size(nodes), "generating a key", err);
}

/* The key entry is signed only once every node has reported the same commitments. */
static bool generate(struct keygen *keygen, struct error *err)
{
    struct cluster *cluster = keygen->cluster;
    node_set nodes = cluster_roster(cluster)->nodes;
    if (!scheme_check_generation(keygen->group->scheme, set_size(nodes), keygen->threshold, err) ||
        !deal_check_releases(cluster, keygen->group->scheme, err))
        return false;
    if (!deal_new_key_id(cluster, KEY_GENERATED, &keygen->key_id, &keygen->owner, err) ||
        !ask_all(keygen, 0, err))
        return false;
    millis started = clock_monotonic();
    do {
        if (!ask_all(keygen, set_lowest(nodes, 1), err))
            return false;
    } while (keygen->agreeing != nodes &&
             cluster_pause(started, calls_patience(&cluster->calls, GENERATION_PATIENCE, 20)));
    FOR_EACH_NODE (i, nodes & ~keygen->agreeing)
        error_set(&cluster->calls.node[i].why, ERROR_TIMEOUT,
                  "it has not heard from the others; let the nodes reach each other at their "
                  "roster addresses");
    return cluster_require(cluster, keygen->agreeing, set_size(nodes), "generating a key", err);
}

static bool has_backups(const struct cluster *cluster)
{
    const struct policy *policy = cluster->credentials.chain.newest;
    return policy != NULL && policy->terms.backups;
}

/* The three curves differ in size, so the size tells them apart. */
static bool keep(const struct new_key *new_key, const char *type, size_t bits, struct error *err)
{
    char difference[64];
    EVP_PKEY *key = key_entry_to_openssl(&new_key->existing->key);
    if (key == NULL)
        return FAIL_OPENSSL(err, "read the public key");
    bool is_same = EVP_PKEY_is_a(key, type) && (size_t)EVP_PKEY_get_bits(key) == bits;
    (void)snprintf(difference, sizeof(difference), "an %s key of %d bits",
                   EVP_PKEY_get0_type_name(key), EVP_PKEY_get_bits(key));
    EVP_PKEY_free(key);
    return new_key_keep(new_key, is_same, difference, err);
}

static bool make_on_nodes(struct new_key *new_key, const struct group *group, struct error *err)
{
    const struct arguments *arguments = new_key->arguments;
    struct keygen keygen = {.cluster = &new_key->cluster,
                            .group = group,
                            .threshold = (unsigned)arguments->number[FLAG_THRESHOLD]};
    if (new_key->existing != NULL)
        return keep(new_key, group->openssl_name, group->openssl_bits, err);
    bool ok = generate(&keygen, err) &&
              deal_prepare_generated(&new_key->deal, &new_key->cluster, &keygen.key_id,
                                     &keygen.owner, arguments->value[FLAG_NAME], group,
                                     buffer_span(&keygen.commitments), err) &&
              new_key_finish(new_key, "Generated", err);
    buffer_free(&keygen.commitments);
    return ok;
}

/* Dealing checks this too, but only after the primes are found, which can take minutes. */
static bool check_can_deal(const struct cluster *cluster, unsigned threshold, struct error *err)
{
    unsigned nodes = set_size(cluster_roster(cluster)->nodes);
    if (threshold > nodes)
        return FAIL(err, ERROR_ARGUMENT,
                    "threshold %u is impossible on %u nodes; choose a lower one", threshold, nodes);
    return cluster_require(cluster, cluster_up(cluster), rule_quorum(nodes, threshold),
                           "dealing the key", err);
}

static bool is_memory_locked(void)
{
    return (secret_pages_protection() & PROTECTION_LOCKED) != 0;
}

/* Finding the primes can take longer than links and locks last, so it does without them. */
static bool prepare_rsa(struct new_key *new_key, size_t bits, struct error *err)
{
    const struct arguments *arguments = new_key->arguments;
    unsigned threshold = (unsigned)arguments->number[FLAG_THRESHOLD];
    if (!check_can_deal(&new_key->cluster, threshold, err))
        return false;
    if (!is_memory_locked())
        output_note("warning: memory cannot be locked, so the whole key may reach swap; raise "
                    "RLIMIT_MEMLOCK (ulimit -l) to 8 MiB");
    new_key->deal.source = KEY_GENERATED;
    cluster_hang_up(&new_key->cluster);
    survey_free(&new_key->cluster.survey);
    EVP_PKEY *secret = EVP_PKEY_Q_keygen(crypto_context(), NULL, "RSA", bits);
    bool ok = (secret != NULL || FAIL_OPENSSL(err, "generate the key")) &&
              new_key_begin(new_key, err) &&
              (new_key->existing != NULL ||
               deal_prepare(&new_key->deal, &new_key->cluster, secret, arguments->value[FLAG_NAME],
                            threshold, NULL, err));
    EVP_PKEY_free(secret);
    return ok;
}

static bool make_rsa(struct new_key *new_key, size_t bits, struct error *err)
{
    if (new_key->existing == NULL && !prepare_rsa(new_key, bits, err))
        return false;
    if (new_key->existing != NULL)
        return keep(new_key, "RSA", bits, err);
    if (!new_key_finish(new_key, "Generated", err))
        return false;
    puts(is_memory_locked()
             ? "The whole key was made in this dealer's secret memory, dealt and wiped. It was "
               "never written."
             : "The whole key was made in this dealer's unlocked memory, dealt and wiped.");
    return true;
}

/* The group in which the nodes generate the key, or NULL for an RSA key. */
static bool choose_group(const struct arguments *arguments, const struct group **group,
                         struct error *err)
{
    const char *name = has_flag(arguments, FLAG_CURVE) ? arguments->value[FLAG_CURVE] : "P-256";
    const struct curve *curve = curve_by_name(name);
    bool has_type = has_flag(arguments, FLAG_TYPE);
    if (has_type && has_flag(arguments, FLAG_CURVE))
        return FAIL(err, ERROR_ARGUMENT, "--type and --curve exclude each other; give only one");
    if (arguments->number[FLAG_TYPE] != 0)
        return true;
    if (curve == NULL)
        return FAIL(err, ERROR_ARGUMENT,
                    "unsupported curve '%.80s': use " CURVE_NAMES ", or --type ed25519", name);
    if ((arguments->number[FLAG_ALLOW] & RIGHT_DECRYPT) != 0)
        return FAIL(err, ERROR_ARGUMENT,
                    "an %s key cannot decrypt; use --allow sign, or --type rsa:BITS",
                    has_type ? "Ed25519" : "EC");
    *group = group_of(has_type ? GROUP_ED25519 : (enum group_id)curve->id);
    return *group != NULL || FAIL_MEMORY(err);
}

int command_keygen(const struct arguments *arguments, struct error *err)
{
    const struct group *group = NULL;
    struct new_key new_key = {.arguments = arguments};
    if (!choose_group(arguments, &group, err))
        return EX_USAGE;
    bool ok = cluster_load(&new_key.cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              ensure_output_check(arguments, NULL, err) && new_key_begin(&new_key, err) &&
              (group != NULL ? make_on_nodes(&new_key, group, err)
                             : make_rsa(&new_key, arguments->number[FLAG_TYPE], err));
    if (ok && new_key.existing == NULL)
        printf("Wrote %s. The key has no original, so it lasts only as long as its shares%s.\n",
               arguments->value[FLAG_OUT], has_backups(&new_key.cluster) ? " or a backup" : "");
    new_key_free(&new_key);
    return exit_status(ok);
}
