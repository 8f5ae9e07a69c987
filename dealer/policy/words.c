#include "dealer/policy/words.h"

#include "dealer/cli/output_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *hex_of(const struct id *id, char hex[static ID_HEX_SIZE])
{
    id_to_hex(id, hex);
    return hex;
}

/* A new name or a new pin is another admin, so that neither can change unnoticed. */
static bool has_admin(const struct policy_terms *terms, const struct policy_admin *admin)
{
    const struct policy_admin *own = policy_find_admin(terms, &admin->pin);
    return own != NULL && strcmp(own->name, admin->name) == 0;
}

static bool has_issuer(const struct policy_terms *terms, const struct policy_issuer *issuer)
{
    const struct policy_issuer *own = policy_find_issuer(terms, &issuer->pin);
    return own != NULL && strcmp(own->name, issuer->name) == 0 &&
           strcmp(own->prefix, issuer->prefix) == 0 && own->keys_max == issuer->keys_max;
}

static void print_admin(const char *verb, const struct policy_admin *admin)
{
    printf("  %s admin %s, pin %s\n", verb, admin->name, HEX(&admin->pin));
}

static void print_issuer(const char *verb, const struct policy_issuer *issuer)
{
    printf("  %s issuer %s, for up to %" PRIu32 " keys named %s*, pin %s\n", verb, issuer->name,
           issuer->keys_max, issuer->prefix, HEX(&issuer->pin));
}

static void print_holders(const struct policy_terms *before, const struct policy_terms *after)
{
    for (unsigned i = 0; i < before->admin_count; i++)
        print_admin(has_admin(after, &before->admins[i]) ? "keeps" : "removes", &before->admins[i]);
    for (unsigned i = 0; i < after->admin_count; i++) {
        if (!has_admin(before, &after->admins[i]))
            print_admin("adds", &after->admins[i]);
    }
    for (unsigned i = 0; i < before->issuer_count; i++)
        print_issuer(has_issuer(after, &before->issuers[i]) ? "keeps" : "removes",
                     &before->issuers[i]);
    for (unsigned i = 0; i < after->issuer_count; i++) {
        if (!has_issuer(before, &after->issuers[i]))
            print_issuer("adds", &after->issuers[i]);
    }
}

static void print_setting(const char *name, bool before, bool after)
{
    printf("  %s %s %s\n", before == after ? "keeps" : "turns", name, after ? "on" : "off");
}

static void print_node(const char *verb, const struct roster_node *node)
{
    printf("  %s node %s at %s, pin %s\n", verb, node->name, node->address, HEX(&node->pin));
}

static void print_kept_roster(struct span encoded)
{
    struct error ignored;
    struct roster roster;
    struct entry *entry = entry_parse(encoded, &ignored);
    if (entry != NULL && roster_decode(&roster, entry, &ignored)) {
        FOR_EACH_NODE (i, roster.nodes)
            print_node("keeps", &roster.node[i]);
    }
    free(entry);
}

static bool is_signed_by_leaver(const struct policy *policy)
{
    for (size_t at = 0; at < signatures_count(policy->signatures); at++) {
        struct id pin = signatures_pin(policy->signatures, at);
        if (policy_find_admin(&policy->terms, &pin) == NULL)
            return true;
    }
    return false;
}

void words_for_policy(const struct proposal *proposal)
{
    const struct policy_terms *after = &proposal->policy->terms;
    struct policy_terms before;
    chain_terms(&proposal->chain, &before);
    printf("Policy %" PRIu64 ", with the hash %s:\n", after->version, HEX(&proposal->policy->hash));
    printf("  follows policy %" PRIu64 ", with the hash %s\n", before.version, HEX(&after->parent));
    print_holders(&before, after);
    if (before.quorum == after->quorum)
        printf("  keeps the quorum at %u\n", after->quorum);
    else
        printf("  changes the quorum from %u to %u\n", before.quorum, after->quorum);
    print_setting("link keys", before.link_keys, after->link_keys);
    print_setting("backups", before.backups, after->backups);
    print_kept_roster(after->roster);
    if (is_signed_by_leaver(proposal->policy))
        puts("A leaving admin may have drawn its sealing key. Once it is applied, let an admin who "
             "stays run 'hermes-dealer policy set' once more.");
    if (after->link_keys && !before.link_keys)
        output_note("warning: with link keys on, a node whose disk is wiped or restored is locked "
                    "out until 'hermes-dealer node replace'");
    if (after->quorum > 1 && after->quorum == after->admin_count)
        output_note(
            "warning: the quorum is every admin, so one lost file ends all changes for good");
}

static bool is_same_node(const struct roster_node *a, const struct roster_node *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->address, b->address) == 0 &&
           id_equal(&a->pin, &b->pin);
}

void words_for_roster(const struct roster *before, const struct roster *after)
{
    puts("The proposal changes the roster. Nodes receive shares of the keys. It:");
    FOR_EACH_NODE (i, before->nodes | after->nodes) {
        bool was_there = set_has(before->nodes, i);
        bool is_there = set_has(after->nodes, i);
        if (was_there && is_there && is_same_node(&before->node[i], &after->node[i])) {
            print_node("keeps", &after->node[i]);
            continue;
        }
        if (was_there && is_there && id_equal(&before->node[i].pin, &after->node[i].pin) &&
            strcmp(before->node[i].name, after->node[i].name) == 0) {
            printf("  moves node %s from %s to %s, and keeps its pin\n", after->node[i].name,
                   before->node[i].address, after->node[i].address);
            continue;
        }
        if (was_there)
            print_node(is_there ? "replaces" : "removes", &before->node[i]);
        if (is_there)
            print_node(was_there ? "  with" : "adds", &after->node[i]);
    }
    if (!id_equal(&before->cron, &after->cron))
        printf("  replaces the cron identity with pin %s\n", HEX(&after->cron));
}

void words_for_grant(const struct client_entry *client, const struct key_entry *key)
{
    printf("The proposal grants key %s to client %s, pin %s.\n", key->name, client->name,
           HEX(&client->pin));
    printf("It may %s, ",
           (client->rights & RIGHT_DECRYPT) != 0 ? "decrypt, and so also sign anything" : "sign");
    if (client->rate == 0)
        puts("at any rate.");
    else
        printf("%" PRIu32 " times a second on each node.\n", client->rate);
}
