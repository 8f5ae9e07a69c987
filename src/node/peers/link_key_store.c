#include "node/peers/link_key_store.h"

#include "base/secret/heap.h"
#include "crypto/random.h"
#include "crypto/sealed_box.h"

#include <sodium.h>
#include <string.h>

/* Twice the peers, because the pairs of former peers stay until the next policy. */
#define PAIRS_MAX (2 * (size_t)MAX_NODES)
#define PAIRS_SIZE (PAIRS_MAX * sizeof(struct link_pair))

/* A write costs as much as ten proofs, so one waits this long for each peer that may share it. */
#define WRITE_GAP_PER_PEER 3
/* For a change that only erases keys which no peer accepts. */
#define ERASURE_GAP 200

_Static_assert(sizeof(struct link_key) == crypto_sign_SECRETKEYBYTES, "libsodium signs with it");

void link_store_free(struct link_store *store)
{
    if (store->pairs != NULL)
        wipe(store->pairs, PAIRS_SIZE);
    heap_release(store->pairs);
    store->pairs = NULL;
}

static bool allocate(struct link_store *store)
{
    if (store->pairs == NULL && sodium_ready() && (store->pairs = heap_take(PAIRS_SIZE)) != NULL)
        memset(store->pairs, 0, PAIRS_SIZE);
    return store->pairs != NULL;
}

static uint64_t era_of(const struct chain *chain)
{
    uint64_t era = 0;
    for (const struct policy *policy = chain->newest; policy != NULL && policy->terms.link_keys;
         policy = policy->older)
        era = policy->terms.version;
    return era;
}

uint64_t link_era(struct node *node)
{
    struct link_store *store = &node->link_store;
    uint64_t version = chain_version(&node->ring.chain);
    /* A node that has lost its newest policies will need these keys again. */
    if (version < store->era)
        return 0;
    if (version == store->policy_version)
        return store->era;
    uint64_t era = era_of(&node->ring.chain);
    if (era != store->era) {
        store->has_changed |= store->pairs != NULL;
        link_store_free(store);
        node->alarms[ALARM_LINK] = store->heard = 0;
        node_log(node, LOG_LEVEL_EVENT, "link keys are %s", era != 0 ? "on" : "off");
        node_wake_now(node);
    }
    store->policy_version = version;
    store->era = era;
    return era;
}

static void expand(struct link_key *key, const struct id *seed)
{
    struct id public_key;
    (void)crypto_sign_seed_keypair(public_key.bytes, (uint8_t *)key, seed->bytes);
}

static bool draw(struct node *node, struct link_pair *pair)
{
    struct id seed;
    bool ok = random_bytes(&seed, sizeof(seed));
    if (ok) {
        expand(&pair->own[pair->own_count++], &seed);
        node->link_store.has_changed = node->link_store.is_awaited = true;
    }
    wipe(&seed, sizeof(seed));
    return ok;
}

static bool has_left(const struct node *node, const struct link_pair *pair)
{
    return pair->own_count > 0 && roster_find_pin(&node->ring.roster, &pair->pin) == 0;
}

static struct link_pair *find_pair(const struct link_store *store, const struct id *pin)
{
    for (size_t i = 0; i < PAIRS_MAX; i++) {
        if (id_compare_var(&store->pairs[i].pin, pin) == 0)
            return &store->pairs[i];
    }
    return NULL;
}

static struct link_pair *new_pair(struct node *node, const struct id *pin)
{
    struct link_store *store = &node->link_store;
    struct link_pair *pair = find_pair(store, &(struct id){0});
    for (size_t i = 0; i < PAIRS_MAX && pair == NULL; i++)
        pair = has_left(node, &store->pairs[i]) ? &store->pairs[i] : NULL;
    if (pair == NULL)
        return NULL;
    wipe(pair, sizeof(*pair));
    if (!draw(node, pair))
        return NULL;
    pair->pin = *pin;
    pair->own_number = 1;
    return pair;
}

struct link_pair *link_pair_of(struct node *node, unsigned index)
{
    if (link_era(node) == 0 || !set_has(node_peers(node), index) || !allocate(&node->link_store))
        return NULL;
    const struct id *pin = &node->ring.roster.node[index].pin;
    struct link_pair *pair = find_pair(&node->link_store, pin);
    return pair != NULL ? pair : new_pair(node, pin);
}

void link_pair_draw_next(struct node *node, struct link_pair *pair)
{
    if (pair->own_count == 1)
        (void)draw(node, pair);
}

void link_pair_promote(struct node *node, struct link_pair *pair, const struct id *confirmed)
{
    if (pair->own_stored < 2 || id_compare_var(confirmed, &pair->own[1].public_key) != 0)
        return;
    pair->own[0] = pair->own[1];
    wipe(&pair->own[1], sizeof(pair->own[1]));
    pair->own_number++;
    pair->own_count = pair->own_stored = 1;
    node->link_store.has_changed = true;
}

void link_pair_hold(struct node *node, struct link_pair *pair, const struct id *key,
                    uint64_t number)
{
    pair->held = *key;
    pair->held_number = number;
    node->link_store.has_changed = node->link_store.is_awaited = true;
}

static void put_pair(struct buffer *out, const struct link_pair *pair)
{
    put_id(out, &pair->pin);
    put_u64(out, pair->held_number);
    put_id(out, &pair->held);
    put_u64(out, pair->own_number);
    put_u8(out, pair->own_count == 2);
    for (unsigned i = 0; i < pair->own_count; i++)
        put_id(out, &pair->own[i].seed);
}

static void get_pair(struct reader *in, struct link_pair *pair)
{
    struct id seed;
    pair->pin = get_id(in);
    pair->held_number = pair->stored_held_number = get_u64(in);
    pair->held = get_id(in);
    pair->own_number = get_u64(in);
    pair->own_count = pair->own_stored = get_bool(in) ? 2 : 1;
    for (unsigned i = 0; i < pair->own_count; i++) {
        get_bytes(in, &seed, sizeof(seed));
        expand(&pair->own[i], &seed);
    }
    wipe(&seed, sizeof(seed));
    reader_require(in, pair->own_number > 0 && !id_is_zero(&pair->pin));
}

static bool save(struct node *node, struct error *err)
{
    const struct link_store *store = &node->link_store;
    struct buffer file = {0};
    if (store->pairs != NULL) {
        put_id(&file, &node->pin);
        put_u64(&file, store->era);
        put_u64(&file, store->pruned_version);
    }
    for (size_t i = 0; store->pairs != NULL && i < PAIRS_MAX; i++) {
        if (store->pairs[i].own_count > 0)
            put_pair(&file, &store->pairs[i]);
    }
    bool ok = (!file.failed || FAIL_MEMORY(err)) &&
              node->storage.save_link_keys(node->storage.context, buffer_span(&file), err);
    buffer_free(&file);
    return ok;
}

bool link_store_restore(struct node *node, struct span file, struct error *err)
{
    struct link_store *store = &node->link_store;
    struct reader in = reader_of(file);
    struct id owner = get_id(&in);
    uint64_t era = get_u64(&in);
    uint64_t pruned_version = get_u64(&in);
    link_store_free(store);
    if (!allocate(store))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < PAIRS_MAX && reader_has_more(&in); i++)
        get_pair(&in, &store->pairs[i]);
    bool is_whole = reader_done(&in) && era > 0;
    if (is_whole && id_equal(&owner, &node->pin)) {
        *store = (struct link_store){store->pairs, era, .pruned_version = pruned_version};
        return true;
    }
    /* Those of the node that this one replaced are erased. */
    link_store_free(store);
    store->has_changed = is_whole;
    return is_whole || FAIL(err, ERROR_MALFORMED, "the link keys are malformed");
}

/*
 * A roster may be overtaken by one that has the peer again, which would then be locked out. A
 * policy is never overtaken, and everyone takes its roster.
 */
static void follow_roster(struct node *node)
{
    struct link_store *store = &node->link_store;
    FOR_EACH_NODE (i, node_peers(node))
        (void)link_pair_of(node, i);
    if (store->pairs == NULL || store->policy_version <= store->pruned_version)
        return;
    store->pruned_version = store->policy_version;
    store->has_changed = true;
    for (size_t i = 0; i < PAIRS_MAX; i++) {
        if (has_left(node, &store->pairs[i]))
            wipe(&store->pairs[i], sizeof(store->pairs[i]));
    }
}

bool link_store_is_awaited(const struct node *node)
{
    return node->link_store.is_awaited && !node->write_failed;
}

/* After a failed write the config is saved first, so this file is never ahead of the policy's. */
bool link_store_is_due(struct node *node)
{
    const struct link_store *store = &node->link_store;
    millis gap =
        store->is_awaited ? WRITE_GAP_PER_PEER * (millis)set_size(node_peers(node)) : ERASURE_GAP;
    return store->has_changed && !node->write_failed && node_is_due(node, store->written_at + gap);
}

void link_store_tick(struct node *node)
{
    struct link_store *store = &node->link_store;
    struct error err;
    if (link_era(node) != 0)
        follow_roster(node);
    if (!link_store_is_due(node))
        return;
    if (!save(node, &err)) {
        node_note_write_failure(node, &err);
        node_wake_now(node);
        return;
    }
    store->has_changed = store->is_awaited = false;
    store->written_at = node->now;
    for (size_t i = 0; store->pairs != NULL && i < PAIRS_MAX; i++) {
        store->pairs[i].own_stored = store->pairs[i].own_count;
        store->pairs[i].stored_held_number = store->pairs[i].held_number;
    }
}
