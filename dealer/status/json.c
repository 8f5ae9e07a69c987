#include "dealer/status/json.h"

#include "crypto/hash.h"
#include "protocol/deal_advice.h"
#include "protocol/epoch_rules.h"

#include "base/secret/pages.h"
#include "dealer/cluster/explain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct report {
    const struct cluster *cluster;
    const struct histories *histories;
    millis max_age;
    enum condition condition;
    json_t *problems;
    json_t *clients; /* a list for each key id, in hexadecimal */
};

static PRINTF_LIKE(3, 4) void note_problem(struct report *report, enum condition condition,
                                           const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)json_array_append_new(report->problems, json_vsprintf(format, args));
    va_end(args);
    if (condition > report->condition)
        report->condition = condition;
}

static json_t *name_list(const struct roster *roster, node_set nodes)
{
    json_t *names = json_array();
    FOR_EACH_NODE (i, nodes)
        (void)json_array_append_new(names, json_string(roster->node[i].name));
    return names;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(json_string_value(json_object_get(*(json_t *const *)a, "name")),
                  json_string_value(json_object_get(*(json_t *const *)b, "name")));
}

/* Consumes the array. */
static json_t *sort_by_name(json_t *array)
{
    size_t count = json_array_size(array);
    json_t **rows = calloc(count + 1, sizeof(json_t *));
    json_t *sorted = rows != NULL ? json_array() : NULL;
    for (size_t i = 0; rows != NULL && i < count; i++)
        rows[i] = json_array_get(array, i);
    if (rows != NULL)
        qsort(rows, count, sizeof(json_t *), compare_names);
    for (size_t i = 0; rows != NULL && i < count; i++)
        (void)json_array_append(sorted, rows[i]);
    free(rows);
    json_decref(array);
    return sorted;
}

static node_set accusers_of(const struct cluster *cluster, unsigned index)
{
    node_set accusers = 0;
    FOR_EACH_NODE (i, cluster_up(cluster) & ~node_bit(index))
        accusers |= set_has(cluster->survey.node[i].suspects, index) ? node_bit(i) : 0;
    return accusers;
}

/* A liar may accuse too, so an accuser is ignored if it has more accusers than the accused. */
static node_set credible_accusers(const struct cluster *cluster, unsigned index)
{
    node_set accusers = accusers_of(cluster, index);
    node_set credible = 0;
    FOR_EACH_NODE (i, accusers)
        credible |= set_size(accusers_of(cluster, i)) <= set_size(accusers) ? node_bit(i) : 0;
    return credible;
}

static void report_alarms(struct report *report, unsigned index, json_t *row)
{
    const struct roster *roster = cluster_roster(report->cluster);
    const char *name = roster->node[index].name;
    node_set links = histories_alarms(report->histories, index, NOTE_LINK_ALARM) & roster->nodes;
    node_set forks = histories_alarms(report->histories, index, NOTE_POLICY_FORK) & roster->nodes;
    if (links != 0)
        note_problem(report, CONDITION_DEGRADED,
                     "node %s has a link alarm with %s: one end was copied, or its disk was lost "
                     "or restored; run 'hermes-dealer node replace' for the node that the alarms "
                     "have in common",
                     name, NAMES_IN(roster, links));
    if (forks != 0)
        note_problem(report, CONDITION_DEGRADED,
                     "node %s has a policy fork with %s: they hold different policies of one "
                     "version; compare 'hermes-dealer policy show' with the other admins, and run "
                     "'hermes-dealer node replace' for each node with the wrong policy",
                     name, NAMES_IN(roster, forks));
    (void)json_object_set_new(row, "link_alarms", name_list(roster, links));
    (void)json_object_set_new(row, "policy_forks", name_list(roster, forks));
}

/* The dealer brings each node the policies that it lacks, and hangs up on one that refuses them. */
static void report_policy(struct report *report, unsigned index, json_t *row)
{
    const struct cluster *cluster = report->cluster;
    uint64_t pushed = cluster->exchange[index].pushed;
    bool up = set_has(cluster_up(cluster), index);
    bool refused = !up && pushed > 0 && !set_has(cluster->level, index) &&
                   cluster->calls.node[index].why.code != ERROR_WRONG_PEER;
    uint64_t version = refused ? pushed - 1 : cluster->survey.policy_version[index];
    uint64_t newest = chain_version(&cluster->credentials.chain);
    if ((up || refused) && version < newest)
        note_problem(report, CONDITION_DEGRADED,
                     "node %s has stored policy %" PRIu64 ", not %" PRIu64
                     ", and so may obey a retired admin; mend it, or stop it",
                     cluster_roster(cluster)->node[index].name, version, newest);
    (void)json_object_set_new(row, "policy_version",
                              up || refused ? json_integer((json_int_t)version) : json_null());
}

/* Version 0.1.0 cannot be asked, but it is the only one that does not speak hermes/2. */
static json_t *version_of(const struct report *report, unsigned index)
{
    const char *version = report->histories->of[index].version;
    if (!set_has(cluster_up(report->cluster), index))
        return json_null();
    if (!report->cluster->calls.node[index].link->speaks_v2)
        return json_string("0.1.0");
    return set_has(report->histories->answered, index) && version[0] != '\0' ? json_string(version)
                                                                             : json_null();
}

static json_t *report_node(struct report *report, unsigned index)
{
    const struct cluster *cluster = report->cluster;
    const struct roster_node *node = &cluster_roster(cluster)->node[index];
    bool up = set_has(cluster_up(cluster), index);
    node_set accusers = credible_accusers(cluster, index);
    const char *error = up ? NULL : cluster->calls.node[index].why.text;
    if (!up)
        note_problem(report, CONDITION_DEGRADED, "node %s at %s is down: %s", node->name,
                     node->address, error);
    else if (!cluster->survey.node[index].can_write)
        note_problem(report, CONDITION_DEGRADED,
                     "node %s cannot write its state directory; check its disk", node->name);
    if (accusers != 0)
        note_problem(report, CONDITION_DEGRADED,
                     "node %s is suspect, according to %s; read their logs, and if it was broken "
                     "into, rebuild it and run 'hermes-dealer node replace'",
                     node->name, NAMES(cluster, accusers));
    json_t *row = json_pack(
        "{ss ss sb ss* ss? sb so}", "name", node->name, "address", node->address, "up", up, "error",
        error, "protection", up ? protection_name(cluster->survey.node[index].protection) : NULL,
        "suspect", accusers != 0, "suspected_by", name_list(cluster_roster(cluster), accusers));
    (void)json_object_set_new(row, "version", version_of(report, index));
    report_policy(report, index, row);
    report_alarms(report, index, row);
    histories_describe(report->histories, cluster_roster(cluster), index, row);
    return row;
}

/* One pass for all keys, since a pass for each takes a minute in a full cluster. */
static json_t *clients_by_key(const struct survey *survey)
{
    json_t *lists = json_object();
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(survey, ENTRY_CLIENT, &at)) != NULL;) {
        const struct client_entry *client = &item->client;
        char key[ID_HEX_SIZE];
        id_to_hex(&client->key_id, key);
        if (json_object_get(lists, key) == NULL)
            (void)json_object_set_new(lists, key, json_array());
        json_t *rights = json_pack("[s*s*]", (client->rights & RIGHT_SIGN) != 0 ? "sign" : NULL,
                                   (client->rights & RIGHT_DECRYPT) != 0 ? "decrypt" : NULL);
        (void)json_array_append_new(
            json_object_get(lists, key),
            json_pack("{ss so so?}", "name", client->name, "allow", rights, "rate",
                      client->rate != 0 ? json_integer(client->rate) : NULL));
    }
    return lists;
}

static json_t *report_clients(const struct report *report, const struct id *key_id)
{
    char key[ID_HEX_SIZE];
    id_to_hex(key_id, key);
    json_t *clients = json_object_get(report->clients, key);
    return clients != NULL ? sort_by_name(json_incref(clients)) : json_array();
}

/* True if there would be too few shares even if every node that is down came back with its own. */
static bool is_beyond_healing(const struct cluster *cluster, const struct key_health *health)
{
    node_set possible = health->holders | (health->expected & ~cluster_up(cluster));
    return set_size(possible) < health->current->threshold;
}

static const char *cure_for_stranded(const struct report *report, const struct key_health *health)
{
    node_set refused = 0;
    FOR_EACH_NODE (i, health->stranded)
        refused |= histories_alarms(report->histories, i, NOTE_LINK_ALARM);

    if (refused != 0)
        return "their link keys are old, so run 'hermes-dealer node replace --unsafe' for each, "
               "and keep its disk";
    if (health->stranded_may_heal)
        return "start the nodes that are down or, if they are lost, run 'hermes-dealer reshare "
               "--unsafe'";
    if (health->stranded_far)
        return "it is too far ahead to skip to unaided, so run 'hermes-dealer reshare --unsafe'";
    if (set_size(health->holders) < rule_overtaking_members(health->current, false))
        return "they are too few to check each other; if you trust them, run 'hermes-dealer "
               "reshare --unsafe'";
    return "they reshare past it by themselves, once all can write and none runs version 0.1.0; "
           "after a failed attempt, run 'hermes-dealer reshare'";
}

static void note_restored_nodes(struct report *report, const struct key_entry *key,
                                const struct key_health *health)
{
    const struct roster *roster = cluster_roster(report->cluster);
    if (health->stranded != 0)
        note_problem(report, CONDITION_DEGRADED,
                     "key %s: too few nodes hold the later epoch of %s, as if %s were restored "
                     "from snapshots; %s%s",
                     key->name, NAMES_IN(roster, health->stranded),
                     NAMES_IN(roster, health->holders),
                     health->deal_unfinished ? "they predate its last deal, so use "
                                             : cure_for_stranded(report, health),
                     health->deal_unfinished ? SHORT_DEAL_COMMAND(key) : "");
    else if (health->current != NULL && health->stale != 0 &&
             is_beyond_healing(report->cluster, health))
        note_problem(report, CONDITION_DEGRADED,
                     "key %s: no epoch is on %u nodes, as if %s went back to an older snapshot; "
                     "restore that many from snapshots of one epoch, or use %s",
                     key->name, health->current->threshold, NAMES_IN(roster, health->stale),
                     SHORT_DEAL_COMMAND(key));
}

static void note_key_problems(struct report *report, const struct key_entry *key,
                              const struct key_health *health)
{
    const char *name = key->name;
    const struct roster *roster = cluster_roster(report->cluster);
    node_set lacking = health->expected & cluster_up(report->cluster) & ~health->holders;
    node_set too_old = cluster_too_old_for(report->cluster, key->scheme);
    const struct epoch *epoch = health->current;
    /* K holders can use up stored presignatures, although it takes more to make new ones. */
    bool has_stock = epoch != NULL && set_size(health->holders) >= epoch->threshold &&
                     scheme_nodes_to_use(epoch->scheme, epoch->threshold) > epoch->threshold;
    if (health->signing_spare < 0)
        note_problem(report, CONDITION_CRITICAL, "key %s cannot sign%s: it needs %d more node%s",
                     name, has_stock ? " beyond its stock" : "", -health->signing_spare,
                     health->signing_spare == -1 ? "" : "s");
    if (health->deal_unfinished)
        note_problem(report, CONDITION_DEGRADED,
                     "key %s: no reachable node has adopted its last deal; if that stays so, "
                     "repeat it with %s",
                     name, DEAL_COMMAND(key));
    else if (health->resharing_spare < 0)
        note_problem(report, CONDITION_DEGRADED,
                     "key %s cannot be reshared: it needs %d more node%s", name,
                     -health->resharing_spare, health->resharing_spare == -1 ? "" : "s");
    if (lacking != 0 && epoch != NULL && is_beyond_healing(report->cluster, health))
        note_problem(report, CONDITION_DEGRADED,
                     "key %s: the current epoch is missing on %s; too few shares are left to heal "
                     "it, so restore the state or use %s",
                     name, NAMES_IN(roster, lacking), SHORT_DEAL_COMMAND(key));
    else if (epoch != NULL && (lacking & too_old) != 0)
        note_problem(report, CONDITION_DEGRADED,
                     "key %s: the current epoch is missing on %s; upgrade hermes-auxd on %s", name,
                     NAMES_IN(roster, lacking), NAMES_IN(roster, too_old));
    else if (lacking != 0 && epoch != NULL)
        note_problem(report, CONDITION_DEGRADED, "key %s: the current epoch is missing on %s", name,
                     NAMES_IN(roster, lacking));
    note_restored_nodes(report, key, health);
    if (health->stale != 0)
        note_problem(report, CONDITION_DEGRADED, "key %s: an older epoch is not yet erased on %s",
                     name, NAMES_IN(roster, health->stale));
    if (health->age > report->max_age)
        note_problem(report, CONDITION_DEGRADED,
                     "key %s: the epoch is older than --max-age; check that cron runs reshare",
                     name);
}

static json_t *fingerprint_of(const struct key_entry *key)
{
    struct id hash;
    char hex[ID_HEX_SIZE];
    if (!hash_parts(hash_md(HASH_SHA256), &key->spki, 1, hash.bytes))
        return json_null();
    id_to_hex(&hash, hex);
    return json_string(hex);
}

static json_t *report_key(struct report *report, const struct survey_item *key)
{
    const struct cluster *cluster = report->cluster;
    const struct roster *roster = cluster_roster(cluster);
    struct key_health health = cluster_key_health(cluster, key);
    const struct epoch *epoch = health.current;
    note_key_problems(report, &key->key, &health);
    /* clang-format off */
    return json_pack("{ss so ss? ss si sI so? so so so so sb sb sb si si so so}",
        "name", key->key.name,
        "fingerprint", fingerprint_of(&key->key),
        "issuer", key->key.owner.name[0] != '\0' ? key->key.owner.name : NULL,
        "mode", (epoch != NULL ? epoch->scheme : key->key.scheme)->name,
        "threshold", (int)(epoch != NULL ? epoch->threshold : key->key.threshold),
        "epoch", (json_int_t)(epoch != NULL ? epoch->number : 0),
        "epoch_age", health.age >= 0 ? json_integer(health.age / 1000) : NULL,
        "holders", name_list(roster, health.holders),
        "stale_holders", name_list(roster, health.stale),
        "staged_holders", name_list(roster, health.staged),
        "excluded", name_list(roster, roster->nodes & ~health.expected),
        "predates_roster", epoch != NULL && epoch->roster_generation < roster->generation,
        "can_sign", health.signing_spare >= 0,
        "can_reshare", health.resharing_spare >= 0,
        "sign_survives", health.signing_spare > 0 ? health.signing_spare : 0,
        "reshare_survives", health.resharing_spare > 0 ? health.resharing_spare : 0,
        "stock_seconds",
            histories_stock_seconds(report->histories, key->key.name, health.signing_spare >= 0),
        "clients", report_clients(report, &key->subject));
    /* clang-format on */
}

/* An issuer is told of its own keys only, so that its exit status is about them. */
static bool concerns_caller(const struct cluster *cluster, const struct survey_item *key)
{
    const struct credentials *own = &cluster->credentials;
    const struct policy_issuer *issuer = chain_issuer(&own->chain, &own->identity.pin);
    return issuer == NULL || strcmp(issuer->name, key->key.owner.name) == 0;
}

json_t *status_report(const struct cluster *cluster, const struct histories *histories,
                      millis max_age, enum condition *condition)
{
    static const char *const conditions[] = {"healthy", "degraded", "critical"};
    struct report report = {cluster,           histories,    max_age,
                            CONDITION_HEALTHY, json_array(), clients_by_key(&cluster->survey)};
    json_t *nodes = json_array();
    json_t *keys = json_array();
    if (cluster_up(cluster) == 0 && cluster_denying(cluster, cluster_roster(cluster)->nodes) != 0)
        note_problem(&report, CONDITION_CRITICAL,
                     "no node accepts this file, which was retired or replaced; use a current one");
    else if (cluster_up(cluster) == 0)
        note_problem(&report, CONDITION_CRITICAL, "no node answers; %s",
                     cluster_advice_if_silent(cluster));
    FOR_EACH_NODE (i, cluster_roster(cluster)->nodes)
        (void)json_array_append_new(nodes, report_node(&report, i));
    const struct survey_item *key = NULL;
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        if (concerns_caller(cluster, key))
            (void)json_array_append_new(keys, report_key(&report, key));
    }
    json_decref(report.clients);
    *condition = report.condition;
    return json_pack("{ss sI so so so}", "status", conditions[report.condition], "policy_version",
                     (json_int_t)chain_version(&cluster->credentials.chain), "nodes", nodes, "keys",
                     sort_by_name(keys), "problems", report.problems);
}
