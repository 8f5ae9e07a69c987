#include "node/peers/suspects.h"

#include "node/roles.h"

#include <stdio.h>
#include <string.h>

#define SUSPICION_PERIOD 900000
#define KEY_FILES_NEEDED 2
#define WRONG_ANSWERS "it gave wrong answers"

/* A revocation, or the deletion of its key, withdraws what a key file has said. */
static bool stands(const struct node *node, unsigned index, const struct accuser *accuser)
{
    if (node->now >= accuser->until ||
        id_compare_var(&accuser->accused_pin, &node->ring.roster.node[index].pin) != 0)
        return false;
    enum role role = keyring_role(&node->ring, &accuser->pin);
    return role == ROLE_CLIENT || role == ROLE_ADMIN;
}

/* The admin does not count as a second accuser, since it tests the key files that it issues. */
static bool is_key_file(const struct node *node, const struct accuser *accuser)
{
    return keyring_role(&node->ring, &accuser->pin) == ROLE_CLIENT;
}

static bool has_enough_accusers(const struct node *node, unsigned index)
{
    const struct accuser *accusers = node->suspects.accusers[index];
    unsigned key_files = 0;
    for (size_t n = 0; n < ACCUSERS_MAX; n++)
        key_files += stands(node, index, &accusers[n]) && is_key_file(node, &accusers[n]);
    return key_files >= KEY_FILES_NEEDED;
}

node_set suspects_now(const struct node *node)
{
    node_set suspects = 0;
    FOR_EACH_NODE (i, node_peers(node)) {
        if (node->now < node->suspects.until[i] || has_enough_accusers(node, i))
            suspects |= node_bit(i);
    }
    return suspects;
}

/* Fills in the names of a key file, which the admin lacks. */
static struct node_event event_for(const struct node *node, const struct accuser *accuser)
{
    if (!is_key_file(node, accuser))
        return (struct node_event){EVENT_SUSPECT, .client = "(admin)"};
    const struct config_item *item = keyring_client(&node->ring, &accuser->pin);
    return (struct node_event){EVENT_SUSPECT, .client = item->client->name, .pin = &accuser->pin,
                               .key = keyring_key(&node->ring, &item->client->key_id)->entry.name};
}

static void name_accuser(const struct node *node, const struct accuser *accuser,
                         char name[static ACCUSER_NAME_SIZE])
{
    struct node_event event = event_for(node, accuser);
    if (event.key != NULL)
        (void)snprintf(name, ACCUSER_NAME_SIZE, "client %s of key %s", event.client, event.key);
    else
        (void)snprintf(name, ACCUSER_NAME_SIZE, "%s", role_name(ROLE_ADMIN));
}

static void audit(const struct node *node, unsigned index, struct node_event event, const char *why)
{
    char peer[PEER_NAME_SIZE];
    char detail[REASON_SIZE + 16];
    (void)snprintf(peer, sizeof(peer), "node %s", node_name(node, index));
    (void)snprintf(detail, sizeof(detail), "%s: %s",
                   set_has(suspects_now(node), index) ? "suspect" : "accused", why);
    event.peer = peer;
    event.detail = detail;
    keyring_report(&node->ring, &event);
}

void suspects_add(struct node *node, node_set nodes, const char *why)
{
    FOR_EACH_NODE (i, nodes & node_peers(node)) {
        bool is_news = node->now >= node->suspects.until[i];
        node->suspects.until[i] = node->now + SUSPICION_PERIOD;
        (void)snprintf(node->suspects.why[i], REASON_SIZE, "%s", why);
        if (!is_news)
            continue;
        node_log(node, LOG_LEVEL_WARNING, "node %s is suspect: %s", node_name(node, i), why);
        audit(node, i, (struct node_event){.kind = EVENT_SUSPECT}, why);
    }
}

void put_accusations(struct buffer *out, const struct node *node, unsigned index)
{
    const struct suspects *suspects = &node->suspects;
    struct note note = {NOTE_ACCUSATION, index, .reason = WRONG_ANSWERS};
    for (size_t n = 0; n < ACCUSERS_MAX; n++) {
        const struct accuser *accuser = &suspects->accusers[index][n];
        if (!stands(node, index, accuser))
            continue;
        name_accuser(node, accuser, note.name);
        note.age = node->now + SUSPICION_PERIOD - accuser->until;
        put_note(out, &note);
    }
    if (node->now >= suspects->until[index])
        return;
    keyring_describe(&node->ring, &node->pin, note.name);
    (void)snprintf(note.reason, REASON_SIZE, "%s", suspects->why[index]);
    note.age = node->now + SUSPICION_PERIOD - suspects->until[index];
    put_note(out, &note);
}

static void announce(struct node *node, unsigned index, const struct accuser *accuser)
{
    char name[ACCUSER_NAME_SIZE];
    name_accuser(node, accuser, name);
    if (has_enough_accusers(node, index))
        node_log(node, LOG_LEVEL_WARNING,
                 "node %s is suspect: %s got wrong answers from it, and is not the only one",
                 node_name(node, index), name);
    else
        node_log(node, LOG_LEVEL_WARNING, "node %s is accused: %s got wrong answers from it",
                 node_name(node, index), name);
    audit(node, index, event_for(node, accuser), WRONG_ANSWERS);
}

/* An issuer can make any number of key files, so they all have one voice. */
static bool are_one_accuser(const struct node *node, const struct id *a, const struct id *b)
{
    const struct config_item *first = keyring_client(&node->ring, a);
    const struct config_item *second = keyring_client(&node->ring, b);
    if (first == NULL || second == NULL || first->entry->origin.signer != SIGNER_ISSUER ||
        second->entry->origin.signer != SIGNER_ISSUER)
        return id_compare_var(a, b) == 0;
    return strcmp(first->entry->origin.owner.name, second->entry->origin.owner.name) == 0;
}

/* A full list already means suspicion. Replacing its entries would only repeat log lines. */
static void take_accusation(struct node *node, unsigned index, const struct id *pin)
{
    struct accuser fresh = {*pin, node->ring.roster.node[index].pin, node->now + SUSPICION_PERIOD};
    struct accuser *vacant = NULL;
    for (size_t n = 0; n < ACCUSERS_MAX; n++) {
        struct accuser *accuser = &node->suspects.accusers[index][n];
        if (!stands(node, index, accuser)) {
            vacant = vacant != NULL ? vacant : accuser;
        } else if (are_one_accuser(node, &accuser->pin, pin)) {
            *accuser = fresh;
            return;
        }
    }
    if (vacant == NULL || !stands(node, index, &fresh))
        return;
    *vacant = fresh;
    announce(node, index, vacant);
}

void suspects_tick(struct node *node)
{
    struct new_accusers accusers[NODE_SLOTS];
    node_set accused = keyring_take_accusers(&node->ring, accusers) & node_peers(node);
    FOR_EACH_NODE (i, accused) {
        for (unsigned n = 0; n < accusers[i].count; n++)
            take_accusation(node, i, &accusers[i].pins[n]);
    }
}
