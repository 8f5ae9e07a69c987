/*
 * A node's config and shares, in memory. One thread changes it, through the functions here, and may
 * read it freely. Other threads read it between keyring_lock and keyring_unlock.
 */
#pragma once

#include "base/table.h"
#include "config/authority.h"
#include "config/role_file.h"
#include "crypto/idle_secret.h"
#include "node/audit_event.h"
#include "node/config_index.h"
#include "node/nonce_pools.h"
#include "node/signer_ops.h"
#include "node/stock_index.h"
#include "protocol/history_message.h"
#include "protocol/poll_message.h"
#include "protocol/token_bucket.h"

#include <pthread.h>
#include <sys/queue.h>

/* An epoch whose share is on this node's disk. */
struct held_share {
    struct held_share *lower;
    struct record *record;
    struct idle_secret share;
    millis held_since; /* when it was staged or loaded */
    millis date;       /* when it was staged; for display only */
};

struct heal_history {
    struct id run_id;
    node_set failed_donors;
    millis pause;
    millis retry_at;
    millis waived_until; /* the admin allows one attempt with too few witnesses */
};

/* Heals opened by another donor are counted apart, so that they spare the target's ration. */
enum heal_opener {
    HEAL_OPENED_BY_TARGET,
    HEAL_OPENED_BY_DONOR,
    HEAL_OPENER_COUNT
};

struct node_key {
    struct config_item *item;
    struct key_entry entry; /* the newest */
    struct record *adopted;
    struct held_share *held; /* highest first */
    const struct signer_ops *signer;
    void *signer_state; /* only the signer knows what it holds */

    /* The rest is for the node's thread alone. */
    struct peer_epochs *reports[NODE_SLOTS];
    struct table peer_records;       /* records that peers hold and this node does not */
    bool needs_update;               /* there may be something to adopt, erase or heal */
    TAILQ_ENTRY(node_key) unsettled; /* while that is so; keyring_needs_update sets both */
    uint64_t fetched_in_phase;
    millis erase_again_at;
    bool may_exceed_staging; /* by one epoch, because the admin has allowed it */
    uint16_t waivers;        /* the admin's, since the last reshare that named its number */
    struct heal_history heal;
    uint8_t donated[NODE_SLOTS][HEAL_OPENER_COUNT]; /* unrationed, since the last adoption */
    uint64_t last_run_dials[NODE_SLOTS]; /* links up to this serial may not carry its next run */
};

/* How many tickets a client has taken from this node and not used. Starts as {0}. */
struct unused_tickets {
    unsigned tickets;
    millis counted_at;
};

/* A grant or a revocation of format 2, among those of its pin. */
struct pin_grant {
    struct id key_id;
    struct config_item *item;
};

struct pin_grants {
    struct id pin;
    struct table by_key;
};

/* One subject of the config. */
struct config_item {
    struct id subject;
    struct entry *entry;
    struct node_key *key;         /* if the entry is a key's */
    struct client_entry *client;  /* if it is a client's */
    struct unused_tickets unused; /* these two are the client's, and only used under the lock */
    struct token_bucket rate;
    struct pin_grant grant;
    struct index_place place;
    bool unsaved;         /* the disk does not reflect the entry yet */
    node_set shared_with; /* the peers that have reported this very entry */
    uint64_t changed_at;
    TAILQ_ENTRY(config_item) in_order;
};

/* The different peers that have accused one node since the last tick. */
struct new_accusers {
    unsigned count;
    struct id pins[ACCUSERS_MAX];
};

#define QUORUM_LINKS_MAX 64

/* A link to which a quorum of the newest policy has given its rights. */
struct quorum_link {
    uint64_t link; /* 0 if the slot is free */
    admin_set admins;
    struct id tester;
};

/* What the node knows of policies besides its chain. Other threads may read the first two. */
struct policy_news {
    struct policy *proposed;
    struct policy *unsaved; /* the next one, which takes effect once the disk has it */
    struct manifest proposed_pages;
    bool is_chain_unsaved;  /* the chain came from the role file */
    uint64_t unsaved_pages; /* a bit for each page of the chain's manifest */
    struct {
        uint64_t version; /* by its last notice */
        uint64_t pushed_on_link;
        uint64_t pushed_version;
    } peer[NODE_SLOTS];
};

struct keyring {
    pthread_mutex_t lock;
    const struct signer_ops *const *signers; /* indexed by enum key_family */
    unsigned self;                           /* its index, set before other threads run */
    struct chain chain;                      /* other threads do not read its manifest */
    struct policy_news news;
    struct quorum_link quorum_links[QUORUM_LINKS_MAX];
    struct roster roster;
    const struct entry *roster_entry;
    uint64_t pin_since[NODE_SLOTS]; /* the generation of the roster that changed it, or 0 */
    struct table items;
    struct table keys; /* the items that are keys */
    struct config_index index;
    const struct config_item *newest;            /* of the highest generation */
    struct table pins;                           /* for each, a table of its pin_grants */
    TAILQ_HEAD(item_queue, config_item) changes; /* oldest first */
    TAILQ_HEAD(, node_key) unsettled;            /* the keys that need an update */
    uint64_t last_change;
    bool ready; /* it has heard enough from its peers to trust its list of clients */

    /* From the other threads, and so only under the lock. */
    struct unused_tickets admin_unused;
    struct stock_index stocks;
    struct nonce_pools nonces;
    node_set accused;
    struct new_accusers accusers[NODE_SLOTS];
    /* The host may set these, and any thread calls them, without the lock. */
    void (*wake)(void *host); /* asks for an early node_tick */
    void (*observe)(void *host, const struct node_event *event);
    void *host;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared */
#define FOR_EACH_HELD(each, key)                                                                   \
    for (const struct held_share *each = (key)->held; each != NULL; each = each->lower)
/* Do not leave it with `break`. */
#define FOR_EACH_KEY(each, ring)                                                                   \
    for (size_t at_ = 0; at_ < (ring)->keys.count;)                                                \
        for (struct node_key *each = NULL; (each = keyring_next_key(ring, &at_)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

void keyring_init(struct keyring *ring, const struct id *cluster,
                  const struct signer_ops *const *signers);
void keyring_destroy(struct keyring *ring);
void keyring_lock(struct keyring *ring);
void keyring_unlock(struct keyring *ring);

/* Installs a verified entry in the place of the current one, and takes it over even on failure. */
struct config_item *keyring_install(struct keyring *ring, struct entry *entry, struct error *err);
/* Frees an item that is not the roster. */
void keyring_remove(struct keyring *ring, struct config_item *item);
MUST_USE bool keyring_hold(struct keyring *ring, struct node_key *key, struct record *record,
                           struct span share, millis now, millis date, struct error *err);
void keyring_drop(struct keyring *ring, struct node_key *key, struct held_share *held);
void keyring_adopt(struct keyring *ring, struct node_key *key, struct record *record);
/* Wipes what is bound to a link that has closed. Any thread may call it, and more than once. */
void keyring_forget_link(struct keyring *ring, uint64_t link);
void keyring_set_ready(struct keyring *ring);
void keyring_report(const struct keyring *ring, const struct node_event *event);
void keyring_report_epoch(const struct keyring *ring, enum event_kind kind,
                          const struct record *record);
/* The indices that meant other nodes in the roster of this generation, as far as it has seen. */
node_set keyring_replaced_since(const struct keyring *ring, uint64_t generation);
/* Notes that a peer got wrong answers from these nodes, if any. Call it with the keyring locked. */
void keyring_accuse(struct keyring *ring, const struct id *peer, node_set accused);
/* Moves out what has been noted, and returns the accused nodes. It takes the lock. */
node_set keyring_take_accusers(struct keyring *ring, struct new_accusers taken[static NODE_SLOTS]);
void keyring_needs_update(struct keyring *ring, struct node_key *key, bool is_needed);
/* Makes pollers fetch the item again. */
void keyring_touch(struct keyring *ring, struct config_item *item);

struct node_key *keyring_key(const struct keyring *ring, const struct id *key_id);
/* The next key after position *at, which starts at 0. NULL at the end. */
struct node_key *keyring_next_key(const struct keyring *ring, size_t *at);
struct held_share *key_held_share(const struct node_key *key, const struct id *epoch_id);
/* A record that this node holds, has adopted or has fetched. */
struct record *key_find_record(const struct node_key *key, const struct id *epoch_id);
/* Whether the key has adopted nothing as high as this epoch. */
bool key_is_below(const struct node_key *key, const struct epoch *epoch);
/* False for an epoch below the adopted one, which is only waiting to be erased. */
bool key_may_use(const struct node_key *key, const struct epoch *epoch);
/* put_epoch for the highest epochs held, and always for the adopted one if it is held. */
void put_held_epochs(struct buffer *out, const struct node_key *key);
