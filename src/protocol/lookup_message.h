/*
 * The bodies of MESSAGE_LOOKUP. The request is a list of topics. The reply is the node's totals,
 * then one page of a poll with the entries on those topics. See "Lookups" in docs/protocols.md.
 */
#pragma once

#include "config/key_entry.h"

#define LOOKUP_TOPICS_MAX 1024

/* Live keys and their clients. A client of format 1 counts until its own entry is replaced. */
struct config_totals {
    uint32_t keys;
    uint32_t clients;
    struct id digest; /* the XOR of their subjects, which shows whether two nodes count the same */
};

void put_config_totals(struct buffer *out, const struct config_totals *totals);
void get_config_totals(struct reader *in, struct config_totals *totals);

/* A topic is a subject, or else a name: of a client of `key_id`, or of a key if that is NULL. */
MUST_USE bool topic_of_name(const struct id *key_id, const char *name, struct id *topic);

/* What an entry names. A tombstone does so only while its removal is unfinished. */
struct entry_naming {
    struct id topic; /* zero if it names nothing */
    struct id key_id;
    bool is_of_client;
};

MUST_USE bool entry_naming_of(const struct entry *entry, struct entry_naming *naming,
                              struct error *err);
