/* The cluster as the dealer sees it: the nodes' configs merged, and what each holds of each key. */
#pragma once

#include "base/table.h"
#include "config/authority.h"
#include "config/key_entry.h"
#include "config/roster.h"
#include "protocol/lookup_message.h"
#include "protocol/policy_message.h"
#include "protocol/poll_message.h"

struct survey_item {
    struct id subject;
    struct entry *entry;
    struct key_entry key;       /* if the entry is a key's */
    struct client_entry client; /* if it is a client's */
    struct id successor;        /* for a client of format 1, its subject under a policy */
    struct peer_epochs *reports[NODE_SLOTS];
};

/* Set `chain` and leave the rest zero. */
struct survey {
    const struct chain *chain;
    struct table items;
    struct page_header node[NODE_SLOTS];
    uint64_t policy_version[NODE_SLOTS]; /* in the node's last notice; 0 without one */
    node_set elsewhere;                  /* their last notice was of another policy than ours */
    uint64_t highest_generation;
    bool is_partial; /* it has only what lookups have brought, and the nodes' totals */
    struct config_totals totals[NODE_SLOTS];
    void (*on_skipped)(void *context, const struct entry *entry); /* may be NULL */
    void *context;
};

/* Takes a reply to a poll with the node's cursor. Under a policy it skips invalid entries. */
MUST_USE bool survey_take_page(struct survey *survey, unsigned node, struct reader *page,
                               struct error *err);
/* Takes a reply to a lookup. */
MUST_USE bool survey_take_lookup(struct survey *survey, unsigned node, struct reader *reply,
                                 struct error *err);
void survey_forget(struct survey *survey, unsigned node);
/* Leaves it empty and usable. */
void survey_free(struct survey *survey);

/* The live item of this kind after position *at, which starts at 0. NULL at the end. */
struct survey_item *survey_next(const struct survey *survey, enum entry_kind kind, size_t *at);
/* Whether a client is revoked, or has a newer entry under another subject. */
bool survey_is_superseded(const struct survey *survey, const struct survey_item *item);
/* survey_next for the clients of one key that have this name. */
struct survey_item *survey_next_client(const struct survey *survey, const struct id *key_id,
                                       const char *name, size_t *at);
/* Live keys, or their live clients. For a partial survey it is an upper bound. */
size_t survey_count(const struct survey *survey, enum entry_kind kind);
struct survey_item *survey_key_by_id(const struct survey *survey, const struct id *key_id);
/* If a failed command left two keys with one name, this is the newer. */
struct survey_item *survey_key_by_name(const struct survey *survey, const char *name);
