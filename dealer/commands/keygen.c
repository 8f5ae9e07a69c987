/* The dealer's part of docs/protocols.md, "Generation". */
#include "dealer/changes/new_key.h"
#include "dealer/cli/output_files.h"
#include "dealer/commands/commands.h"
#include "protocol/admin_message.h"

#include <stdio.h>

#define GENERATION_PATIENCE 15000

struct keygen {
    struct cluster *cluster;
    struct id key_id;
    struct key_owner owner;
    const struct curve *curve;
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
    return (commitments.len == keygen->threshold * keygen->curve->point_len &&
            span_equal_var(commitments, buffer_span(&keygen->commitments))) ||
           FAIL(err, ERROR_WRONG_ANSWER, "it reports another key than some other node does");
}

static bool ask_all(struct keygen *keygen, node_set leader, struct error *err)
{
    struct cluster *cluster = keygen->cluster;
    node_set nodes = cluster_roster(cluster)->nodes;
    FOR_EACH_NODE (i, nodes) {
        struct buffer body = {0};
        const struct generate_request request = {keygen->key_id, keygen->curve->id,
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
    if (!scheme_check_ecdsa(set_size(nodes), keygen->threshold, err))
        return false;
    if (!deal_new_key_id(cluster, &keygen->key_id, &keygen->owner, err) || !ask_all(keygen, 0, err))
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

int command_keygen(const struct arguments *arguments, struct error *err)
{
    const char *curve = has_flag(arguments, FLAG_CURVE) ? arguments->value[FLAG_CURVE] : "P-256";
    struct new_key new_key = {.arguments = arguments};
    struct keygen keygen = {.cluster = &new_key.cluster,
                            .curve = curve_by_name(curve),
                            .threshold = (unsigned)arguments->number[FLAG_THRESHOLD]};
    if (keygen.curve == NULL) {
        error_set(err, ERROR_ARGUMENT, "unsupported curve '%.80s': use " CURVE_NAMES, curve);
        return EX_USAGE;
    }
    bool ok = cluster_load(&new_key.cluster, arguments, NEEDS_ADMIN_OR_ISSUER, err) &&
              output_check(arguments, NULL, err) && new_key_begin(&new_key, err) &&
              generate(&keygen, err) &&
              deal_prepare_generated(&new_key.deal, &new_key.cluster, &keygen.key_id, &keygen.owner,
                                     arguments->value[FLAG_NAME], keygen.curve,
                                     buffer_span(&keygen.commitments), err) &&
              new_key_finish(&new_key, "Generated", err);
    if (ok)
        printf("Wrote %s. The key has no original, so it lasts only as long as its shares%s.\n",
               arguments->value[FLAG_OUT], has_backups(&new_key.cluster) ? " or a backup" : "");
    buffer_free(&keygen.commitments);
    new_key_free(&new_key);
    return exit_status(ok);
}
