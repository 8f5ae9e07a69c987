/* `policy show` and `policy set`. */
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/commands/commands.h"
#include "dealer/policy/policy_change.h"
#include "dealer/policy/words.h"

#include <inttypes.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

static bool print_json(const struct chain *chain, const struct policy_terms *terms,
                       struct error *err)
{
    json_t *admins = json_array();
    json_t *issuers = json_array();
    for (unsigned i = 0; i < terms->admin_count; i++)
        (void)json_array_append_new(admins, json_pack("{ss ss}", "name", terms->admins[i].name,
                                                      "pin", HEX(&terms->admins[i].pin)));
    for (unsigned i = 0; i < terms->issuer_count; i++) {
        const struct policy_issuer *issuer = &terms->issuers[i];
        (void)json_array_append_new(issuers, json_pack("{ss ss ss sI}", "name", issuer->name, "pin",
                                                       HEX(&issuer->pin), "prefix", issuer->prefix,
                                                       "max_keys", (json_int_t)issuer->keys_max));
    }
    json_t *report =
        json_pack("{sI ss si so so sb sb}", "version", (json_int_t)terms->version, "hash",
                  HEX(chain_hash(chain)), "quorum", (int)terms->quorum, "admins", admins, "issuers",
                  issuers, "link_keys", terms->link_keys, "backups", terms->backups);
    if (report == NULL)
        return FAIL_MEMORY(err);
    (void)json_dumpf(report, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(report);
    return true;
}

static bool show(const struct chain *chain, bool as_json, struct error *err)
{
    struct policy_terms terms;
    chain_terms(chain, &terms);
    if (as_json)
        return print_json(chain, &terms, err);
    printf("version    %" PRIu64 "\nhash       %s\nquorum     %u\n", terms.version,
           HEX(chain_hash(chain)), terms.quorum);
    for (unsigned i = 0; i < terms.admin_count; i++)
        printf("admin      %s=%s\n", terms.admins[i].name, HEX(&terms.admins[i].pin));
    for (unsigned i = 0; i < terms.issuer_count; i++) {
        const struct policy_issuer *issuer = &terms.issuers[i];
        printf("issuer     %s=%s, for up to %" PRIu32 " keys named %s*\n", issuer->name,
               HEX(&issuer->pin), issuer->keys_max, issuer->prefix);
    }
    printf("link keys  %s\nbackups    %s\n", terms.link_keys ? "on" : "off",
           terms.backups ? "on" : "off");
    return true;
}

int command_policy_show(const struct arguments *arguments, struct error *err)
{
    struct cluster cluster = {0};
    bool ok = cluster_load_any(&cluster, arguments, err) &&
              cluster_connect(&cluster, arguments->value[FLAG_NODE], err) &&
              (cluster.level != 0 || cluster_require_any(&cluster, err)) &&
              show(&cluster.credentials.chain, has_flag(arguments, FLAG_JSON), err);
    cluster_free(&cluster);
    return exit_status(ok);
}

static bool parse_admin(const char *text, struct policy_admin *admin, struct error *err)
{
    char name[2 * NAME_SIZE];
    size_t len = strcspn(text, "=");
    size_t pin_len = 0;
    if (text[len] != '=' ||
        !OPENSSL_hexstr2buf_ex(admin->pin.bytes, ID_LEN, &pin_len, text + len + 1, '\0') ||
        pin_len != ID_LEN)
        return FAIL(err, ERROR_ARGUMENT,
                    "--admin takes NAME=PIN, with the 64 digits that 'admin new' printed, not "
                    "'%.140s'",
                    text);
    (void)snprintf(name, sizeof(name), "%.*s", (int)len, text);
    if (!name_check(name, "admin", err))
        return false;
    memcpy(admin->name, name, len + 1);
    return true;
}

static bool parse_admins(const struct arguments *arguments, struct policy_terms *terms,
                         struct error *err)
{
    const char *text = NULL;
    while ((text = flag_value_at(arguments, FLAG_ADMIN, terms->admin_count)) != NULL) {
        if (terms->admin_count == ADMINS_MAX)
            return FAIL(err, ERROR_ARGUMENT, "a policy has at most %d admins", ADMINS_MAX);
        if (!parse_admin(text, &terms->admins[terms->admin_count++], err))
            return false;
    }
    return true;
}

static void take_flags(struct policy_terms *terms, const struct policy_terms *listed,
                       const struct arguments *arguments)
{
    if (listed->admin_count > 0) {
        terms->admin_count = listed->admin_count;
        memcpy(terms->admins, listed->admins, sizeof(terms->admins));
    }
    if (has_flag(arguments, FLAG_QUORUM))
        terms->quorum = (unsigned)arguments->number[FLAG_QUORUM];
    if (has_flag(arguments, FLAG_LINK_KEYS))
        terms->link_keys = arguments->number[FLAG_LINK_KEYS] != 0;
    if (has_flag(arguments, FLAG_BACKUPS))
        terms->backups = arguments->number[FLAG_BACKUPS] != 0;
}

int command_policy_set(const struct arguments *arguments, struct error *err)
{
    struct policy_terms listed = {0};
    if (!parse_admins(arguments, &listed, err))
        return EX_USAGE;
    struct policy_edit edit = {.arguments = arguments, .stores_newest = true};
    bool ok = policy_edit_begin(&edit, err);
    take_flags(&edit.terms, &listed, arguments);
    return policy_edit_end(
        &edit, ok && (policy_edit_is_needless(&edit) || policy_edit_commit(&edit, err)));
}
