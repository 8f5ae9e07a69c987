#include "dealer/cluster/session.h"

#include "config/key_file.h"
#include "dealer/cluster/lookup.h"
#include "dealer/cluster/records.h"

#include <openssl/ssl.h>
#include <string.h>

struct focus focus_of(const struct arguments *arguments)
{
    return (struct focus){.keys = (const char *const *)arguments->operands,
                          .key_count = arguments->operand_count,
                          .client = arguments->value[FLAG_CLIENT]};
}

const struct roster *cluster_roster(const struct cluster *cluster)
{
    return &cluster->credentials.roster;
}

struct roster roster_with_moves(const struct roster *roster, const struct roster *moves)
{
    struct roster moved = *roster;
    if (moves == NULL)
        return moved;
    FOR_EACH_NODE (i, moves->nodes) {
        const struct roster_node *node = &moves->node[i];
        unsigned index = id_is_zero(&node->pin) ? roster_find_name(roster, node->name)
                                                : roster_find_pin(roster, &node->pin);
        if (index != 0)
            memcpy(moved.node[index].address, node->address, sizeof(node->address));
    }
    return moved;
}

node_set cluster_up(const struct cluster *cluster)
{
    return calls_linked(&cluster->calls);
}

node_set cluster_on_0_1_0(const struct cluster *cluster)
{
    node_set nodes = 0;
    FOR_EACH_NODE (i, cluster_up(cluster))
        nodes |= cluster->calls.node[i].link->speaks_v2 ? 0 : node_bit(i);
    return nodes;
}

node_set cluster_too_old_for(const struct cluster *cluster, const struct scheme *scheme)
{
    return scheme_is_in_0_1_0(scheme) ? 0 : cluster_on_0_1_0(cluster);
}

unsigned cluster_majority(const struct cluster *cluster)
{
    return set_size(cluster_roster(cluster)->nodes) / 2 + 1;
}

struct key_health cluster_key_health(const struct cluster *cluster, const struct survey_item *key)
{
    return key_health_of(&cluster->survey, key, cluster_roster(cluster), cluster_up(cluster),
                         &cluster->records);
}

const struct survey_item *cluster_find_key(const struct cluster *cluster, const char *name,
                                           struct error *err)
{
    const struct survey_item *key = survey_key_by_name(&cluster->survey, name);
    if (key == NULL)
        error_set(err, ERROR_ARGUMENT,
                  "the reachable nodes know no key named %s; 'hermes-dealer status' lists the "
                  "keys, and 'hermes-dealer split' adds one",
                  name);
    return key;
}

static bool check_role(const struct cluster *cluster, enum needed_role needed, struct error *err)
{
    enum role role = cluster->credentials.role;
    bool cron_may = needed == NEEDS_ADMIN_OR_CRON || needed == NEEDS_READER;
    bool issuer_may = needed == NEEDS_ADMIN_OR_ISSUER || needed == NEEDS_READER;
    return role == ROLE_ADMIN || (role == ROLE_CRON && cron_may) ||
           (role == ROLE_ISSUER && issuer_may) ||
           FAIL(err, ERROR_DENIED, "%s is %s %s identity, which may not do this; use %s",
                cluster->signers.files[0].path, role == ROLE_ISSUER ? "an" : "a", role_name(role),
                cron_may ? "cron.pem or admin.pem" : "admin.pem");
}

static bool load_signers(struct cluster *cluster, const struct arguments *arguments,
                         struct error *err)
{
    struct passins passins = {.arguments = arguments};
    if (!signers_load(&cluster->signers, &passins, &cluster->credentials, err))
        return false;
    cluster->file_roster = cluster->credentials.roster;
    cluster->key_passin = passins_next(&passins);
    return passins_next(&passins) == NULL ||
           FAIL(err, ERROR_ARGUMENT,
                "--passin is given too often; give one for each encrypted role file, and then one "
                "for an encrypted key");
}

bool cluster_load(struct cluster *cluster, const struct arguments *arguments,
                  enum needed_role needed, struct error *err)
{
    return load_signers(cluster, arguments, err) && check_role(cluster, needed, err);
}

bool cluster_load_any(struct cluster *cluster, const struct arguments *arguments, struct error *err)
{
    struct error ignored;
    struct key_file file = {0};
    if (load_signers(cluster, arguments, err))
        return true;
    bool ok = cluster->signers.count == 0 &&
              key_file_load(arguments->value[FLAG_IDENTITY], &file, &ignored) &&
              credentials_copy(&cluster->credentials, &file.credentials, err);
    key_file_free(&file);
    return ok;
}

const struct policy_issuer *cluster_issuer(const struct cluster *cluster)
{
    return chain_issuer(&cluster->credentials.chain, &cluster->credentials.identity.pin);
}

const struct identity *cluster_tester(const struct cluster *cluster)
{
    return cluster->has_quorum_links ? &cluster->tester : &cluster->credentials.identity;
}

void cluster_send(struct cluster *cluster, node_set nodes, enum message_type type,
                  struct buffer *body)
{
    calls_send(&cluster->calls, nodes, type, body);
    buffer_free(body);
}

node_set cluster_ask(struct cluster *cluster, enum message_type type, struct buffer *body,
                     reply_handler *handler, void *context)
{
    cluster_send(cluster, ALL_NODES, type, body);
    return calls_collect(&cluster->calls, handler, context, REPLY_PATIENCE);
}

void cluster_hang_up(struct cluster *cluster)
{
    FOR_EACH_NODE (i, ALL_NODES)
        calls_hang_up(&cluster->calls, i);
}

void cluster_free(struct cluster *cluster)
{
    cluster_hang_up(cluster);
    buffer_free(&cluster->proposed);
    lookup_forget(cluster);
    records_free(&cluster->records);
    SSL_CTX_free(cluster->calls.tls);
    survey_free(&cluster->survey);
    credentials_free(&cluster->credentials);
    wipe(&cluster->signers, sizeof(cluster->signers));
    wipe(&cluster->tester, sizeof(cluster->tester));
}
