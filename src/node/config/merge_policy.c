/* Taking the next policy and its manifest, and passing them on. See docs/custody.md. */
#include "node/config/merge.h"

#include "node/peers/mesh.h"
#include "node/roles.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(MANIFEST_PAGES_MAX <= 64, "unsaved_pages has a bit for each page");

static uint64_t page_bit(unsigned at)
{
    return UINT64_C(1) << at;
}

/* Saves those of `pages` that have arrived, and returns the ones that it could not save. */
static uint64_t save_pages(struct node *node, const struct manifest *manifest,
                           const struct policy_terms *terms, uint64_t pages)
{
    struct error err;
    uint64_t failed = 0;
    for (unsigned i = 0; i < terms->page_count; i++) {
        struct span page = buffer_span(&manifest->pages[i]);
        if ((pages & page_bit(i)) == 0 || page.len == 0 ||
            node->storage.save_manifest_page(node->storage.context, &terms->pages[i], page, &err))
            continue;
        node_note_write_failure(node, &err);
        failed |= page_bit(i);
    }
    return failed;
}

static bool save_chain(struct node *node, struct policy *newest, struct error *err)
{
    const struct chain chain = {.cluster = node->ring.chain.cluster, .newest = newest};
    if (!node->storage.save_policies(node->storage.context, &chain, &node->pin, err)) {
        node_note_write_failure(node, err);
        return false;
    }
    node->ring.news.is_chain_unsaved = false;
    return true;
}

/* The signers among the admins before, and then those who are new. */
static void name_signers(const struct chain *before, const struct policy *policy, char *text,
                         size_t size)
{
    struct policy_terms terms;
    char names[2][ADMIN_LIST_SIZE];
    chain_terms(before, &terms);
    admin_set incoming = policy_signers(&policy->terms, policy->signatures, &policy->hash);
    for (unsigned i = 0; i < policy->terms.admin_count; i++) {
        if (policy_find_admin(&terms, &policy->terms.admins[i].pin) != NULL)
            incoming &= ~(1U << i);
    }
    admin_set present = policy_signers(&terms, policy->signatures, &policy->hash);
    (void)snprintf(text, size, "%s%s%s", policy_admin_names(&terms, present, names[0]),
                   incoming != 0 ? ", " : "",
                   incoming != 0 ? policy_admin_names(&policy->terms, incoming, names[1]) : "");
}

static void log_policy(struct node *node, const struct policy *policy)
{
    char by[2 * ADMIN_LIST_SIZE];
    char hash[ID_HEX_SIZE];
    name_signers(&node->ring.chain, policy, by, sizeof(by));
    id_to_hex(&policy->hash, hash);
    node_log(node, LOG_LEVEL_EVENT, "policy %" PRIu64 ": hash %s, signed by %s",
             policy->terms.version, hash, by);
    keyring_report(&node->ring, &(struct node_event){
                                    EVENT_POLICY, .generation = policy->terms.version,
                                    .detail = hash, .by = by, .caught_up = node->is_catching_up});
}

static void set_proposed(struct keyring *ring, struct policy *policy)
{
    struct policy *before = ring->news.proposed;
    keyring_lock(ring);
    ring->news.proposed = policy;
    keyring_unlock(ring);
    free(before);
    manifest_free(&ring->news.proposed_pages);
}

static bool is_proposed(const struct keyring *ring, const struct policy *policy)
{
    return ring->news.proposed != NULL && id_equal(&ring->news.proposed->hash, &policy->hash);
}

/* What was verified or granted under the policy before. */
static void end_old_approvals(struct node *node)
{
    node->admin_lock.holder = 0;
    node->keygen.until = node->now;
    FOR_EACH_KEY (key, &node->ring) {
        for (size_t i = 0; i < key->peer_records.count; i++)
            record_release(key->peer_records.rows[i]);
        table_free(&key->peer_records);
    }
}

static void follow_chain(struct node *node)
{
    merge_drop_ended(node);
    node->signals.policy_changed = true;
    mesh_hint(node);
    node_poll_soon(node);
}

/* The pages go first, so that a crash of every node cannot leave a policy with no manifest. */
static bool apply_unsaved(struct node *node, struct error *err)
{
    struct keyring *ring = &node->ring;
    struct policy_news *news = &ring->news;
    struct policy *next = news->unsaved;
    if (is_proposed(ring, next))
        node->is_catching_up = false;
    else
        set_proposed(ring, NULL);
    uint64_t unsaved_pages = save_pages(node, &news->proposed_pages, &next->terms, UINT64_MAX);
    next->older = ring->chain.newest;
    if (!save_chain(node, next, err))
        return false;

    log_policy(node, next);
    keyring_lock(ring);
    chain_append(&ring->chain, next);
    news->unsaved = NULL;
    memset(ring->quorum_links, 0, sizeof(ring->quorum_links));
    keyring_unlock(ring);
    ring->chain.manifest = news->proposed_pages;
    news->proposed_pages = (struct manifest){0};
    news->unsaved_pages = unsaved_pages;
    set_proposed(ring, NULL);
    end_old_approvals(node);
    bool ok = merge_roster_of_policy(node, err);
    follow_chain(node);
    return ok;
}

void merge_save_policies(struct node *node)
{
    struct error err;
    struct chain *chain = &node->ring.chain;
    struct policy_news *news = &node->ring.news;
    if (news->unsaved != NULL)
        (void)apply_unsaved(node, &err);
    else if (news->is_chain_unsaved)
        (void)save_chain(node, chain->newest, &err);
    if (news->unsaved_pages != 0)
        news->unsaved_pages =
            save_pages(node, &chain->manifest, &chain->newest->terms, news->unsaved_pages);
}

/* A policy that could not be stored still counts as the first, since it may be on the disk. */
static bool check_no_rival(const struct keyring *ring, const struct policy *policy,
                           struct error *err)
{
    uint64_t version = policy->terms.version;
    const struct policy *unsaved = ring->news.unsaved;
    const struct policy *own = unsaved != NULL && unsaved->terms.version == version
                                   ? unsaved
                                   : chain_policy(&ring->chain, version);
    return own == NULL || id_equal(&own->hash, &policy->hash) ||
           FAIL(err, ERROR_CONFLICT, "it has another policy %" PRIu64 ", and never replaces one",
                version);
}

/* Fails with ERROR_CONFLICT for one of another chain. One that is known or too new is no error. */
static bool take_offered(struct node *node, struct span encoded, struct error *err)
{
    struct keyring *ring = &node->ring;
    if (encoded.len == 0)
        return true;
    struct policy *policy = policy_parse(encoded, err);
    bool ok = policy != NULL && check_no_rival(ring, policy, err);
    bool is_next = ok && policy->terms.version == chain_version(&ring->chain) + 1;
    ok = ok && (!is_next || chain_accepts(&ring->chain, policy, err));
    if (ok && is_next && ring->news.unsaved == NULL) {
        keyring_lock(ring);
        ring->news.unsaved = policy;
        keyring_unlock(ring);
    } else {
        free(policy);
    }
    return ok && (!is_next || apply_unsaved(node, err));
}

static bool is_forked(const struct node *node, const struct policy_head *head)
{
    return chain_contradicts(&node->ring.chain, head->version, &head->hash);
}

/*
 * `peer` is the node whose key the sender has, or 0. Nodes keep their links despite a fork or a
 * full disk, and anyone else is told the cause.
 */
static bool take_exchange(struct node *node, unsigned peer, const struct policy_exchange *theirs,
                          struct error *err)
{
    struct id pin = node->ring.roster.node[peer].pin;
    bool ok = take_offered(node, theirs->policy, err);
    bool is_fork = ok ? is_forked(node, &theirs->head) : err->code == ERROR_CONFLICT;
    if (peer != 0 && is_fork && id_equal(&pin, &node->ring.roster.node[peer].pin))
        node_set_alarm(node, ALARM_POLICY_FORK, peer, true);
    if (!ok)
        return peer != 0 && (is_fork || err->code == ERROR_STORAGE);
    return theirs->roster.len == 0 || merge_roster(node, theirs->roster, err);
}

/* What the peer has brought may be what makes it known, so its role is looked up afterwards. */
bool merge_serve_policy(struct node *node, struct inbound_request *call, struct error *err)
{
    const struct keyring *ring = &node->ring;
    struct policy_exchange theirs;
    get_policy_exchange(&call->message.body, &theirs);
    if (!message_done(&call->message, err) || !take_exchange(node, call->node, &theirs, err))
        return false;
    uint64_t version = chain_version(&ring->chain);
    bool is_known = keyring_role(ring, &call->pin) != ROLE_UNKNOWN;
    if (!is_known && theirs.head.version < version)
        return FAIL(err, ERROR_DENIED,
                    "this identity is not in the cluster, or was replaced or revoked");
    struct span roster = ring->roster_entry->encoded;
    bool has_roster = theirs.head.version == version && span_equal_var(roster, theirs.roster);
    bool needs_roster =
        is_known && !has_roster && theirs.head.version <= version && !is_forked(node, &theirs.head);
    /* A peer on a shorter fork finds that out from the policy that does not follow its own. */
    put_policy_exchange(&call->reply, &ring->chain, theirs.head.version,
                        needs_roster ? roster : NO_BYTES);
    return true;
}

/* Each policy is pushed once on a link, since the peer may be unable to take it. */
static bool should_push(struct node *node, unsigned peer, link_id link,
                        const struct policy_head *head)
{
    struct policy_news *news = &node->ring.news;
    if (head->version >= chain_version(&node->ring.chain) || is_forked(node, head) ||
        (news->peer[peer].pushed_on_link == link &&
         news->peer[peer].pushed_version > head->version))
        return false;
    news->peer[peer].pushed_on_link = link;
    news->peer[peer].pushed_version = head->version + 1;
    return true;
}

static void ask_for_page(struct node *node, unsigned peer)
{
    const struct chain *chain = &node->ring.chain;
    if (chain_has_manifest(chain))
        return;
    const struct policy_terms *terms = &chain->newest->terms;
    struct buffer request = {0};
    put_request_header(&request, MESSAGE_MANIFEST, 0);
    put_id(&request, &terms->pages[manifest_first_missing(&chain->manifest, terms)]);
    put_blob(&request, NO_BYTES);
    mesh_send(node, peer, &request);
}

bool merge_take_policy(struct node *node, unsigned peer, link_id link, struct message *reply,
                       struct error *err)
{
    const struct chain *chain = &node->ring.chain;
    uint64_t before = chain_version(chain);
    struct policy_exchange theirs;
    get_policy_exchange(&reply->body, &theirs);
    if (!message_done(reply, err) ||
        !take_exchange(node, mesh_is_open(node, peer) ? peer : 0, &theirs, err))
        return false;
    bool has_advanced = chain_version(chain) > before;
    if ((has_advanced && theirs.head.version > chain_version(chain)) ||
        should_push(node, peer, link, &theirs.head)) {
        node_offer_config(node, link, theirs.head.version);
        return true;
    }
    if (has_advanced)
        ask_for_page(node, peer);
    return mesh_is_open(node, peer) ||
           FAIL(err, ERROR_WRONG_PEER, "its key is not the one in the roster");
}

/* Whether a peer that is ahead has forked shows only in the policy that it then sends. */
void merge_take_notice(struct node *node, unsigned peer, const struct policy_head *head)
{
    const struct chain *chain = &node->ring.chain;
    node->ring.news.peer[peer].version = head->version;
    if (head->version <= chain_version(chain))
        node_set_alarm(node, ALARM_POLICY_FORK, peer, is_forked(node, head));
    else if (node->ring.news.unsaved == NULL)
        node_offer_config(node, node->mesh.peer[peer].current.link, head->version);
    if (id_equal(&head->hash, chain_hash(chain)))
        ask_for_page(node, peer);
}

bool merge_is_behind(const struct node *node, unsigned peer)
{
    const struct chain *chain = &node->ring.chain;
    return node->ring.news.peer[peer].version > chain_version(chain) || !chain_has_manifest(chain);
}

bool merge_serve_proposal(struct node *node, struct inbound_request *call, struct error *err)
{
    struct keyring *ring = &node->ring;
    struct span encoded = get_blob(&call->message.body);
    struct span signatures = get_signatures(&call->message.body);
    struct policy *policy = message_done(&call->message, err) ? policy_parse(encoded, err) : NULL;
    bool ok = policy != NULL && check_no_rival(ring, policy, err) &&
              (policy->signatures.len == 0 ||
               FAIL(err, ERROR_MALFORMED, "a proposed policy must come without its signatures"));
    bool is_new =
        ok && policy->terms.version > chain_version(&ring->chain) && !is_proposed(ring, policy);
    ok = ok && (!is_new || chain_accepts_proposal(&ring->chain, policy, signatures, err));
    if (ok && is_new)
        set_proposed(ring, policy);
    else
        free(policy);
    return ok;
}

/* The number of the page with this hash, or MANIFEST_PAGES_MAX. */
static unsigned find_page(const struct policy *policy, const struct id *hash)
{
    for (unsigned i = 0; policy != NULL && i < policy->terms.page_count; i++) {
        if (id_equal(&policy->terms.pages[i], hash))
            return i;
    }
    return MANIFEST_PAGES_MAX;
}

/* A page proves itself, so it takes effect even if it cannot be saved yet. */
static bool take_page(struct node *node, struct span page, struct error *err)
{
    struct chain *chain = &node->ring.chain;
    const struct policy_terms *terms = &chain->newest->terms;
    unsigned at = 0;
    if (chain_has_manifest(chain))
        return true;
    if (!manifest_take_page(&chain->manifest, terms, page, &at, err))
        return false;
    node->ring.news.unsaved_pages |= save_pages(node, &chain->manifest, terms, page_bit(at));
    if (chain_has_manifest(chain))
        follow_chain(node);
    return true;
}

bool merge_serve_page(struct node *node, struct inbound_request *call, struct error *err)
{
    const struct chain *chain = &node->ring.chain;
    struct policy_news *news = &node->ring.news;
    struct id hash = get_id(&call->message.body);
    struct span page = get_blob(&call->message.body);
    if (!message_done(&call->message, err))
        return false;
    unsigned at = find_page(chain->newest, &hash);
    bool is_of_newest = at < MANIFEST_PAGES_MAX;
    bool is_of_proposed = find_page(news->proposed, &hash) < MANIFEST_PAGES_MAX;
    put_blob(&call->reply,
             page.len == 0 && is_of_newest ? buffer_span(&chain->manifest.pages[at]) : NO_BYTES);
    if (page.len == 0)
        return true;
    if (!is_of_newest && !is_of_proposed)
        return FAIL(err, ERROR_CONFLICT,
                    "the page is not of its newest policy or the proposed one");
    return (!is_of_proposed ||
            manifest_take_page(&news->proposed_pages, &news->proposed->terms, page, NULL, err)) &&
           (!is_of_newest || take_page(node, page, err));
}

/* Several peers may be asked at once. Only the first to answer is asked for the next page. */
bool merge_take_page(struct node *node, unsigned peer, struct message *reply, struct error *err)
{
    const struct chain *chain = &node->ring.chain;
    struct span page = get_blob(&reply->body);
    if (!message_done(reply, err))
        return false;
    if (page.len == 0 || chain_has_manifest(chain))
        return true;
    unsigned missing = manifest_first_missing(&chain->manifest, &chain->newest->terms);
    if (!take_page(node, page, err))
        return err->code == ERROR_CONFLICT; /* a newer policy has come since the request */
    if (chain->manifest.pages[missing].len > 0)
        ask_for_page(node, peer);
    return true;
}
