/* Finds config items by name, and keeps their totals, so that neither takes a scan. */
#pragma once

#include "base/table.h"
#include "protocol/lookup_message.h"

#include <sys/queue.h>

struct config_item;

/* Where one item is in the index. Starts as {0}. */
struct index_place {
    struct config_item *item;
    enum entry_kind kind;
    struct id subject;
    struct index_row *topic;
    struct index_row *key;   /* for a key or a client */
    struct index_row *owner; /* for an issuer's key */
    LIST_ENTRY(index_place) on_topic;
};

/* Of one topic, one key id or one issuer. It lasts while a place refers to it. */
struct index_row {
    struct id id;
    size_t users;
    LIST_HEAD(, index_place) places; /* a topic's */
    struct config_totals totals;     /* a key's or an issuer's */
    struct index_row *owner;         /* a key's */
};

/* Starts as {0}. */
struct config_index {
    struct table topics;
    struct table keys;
    struct table owners;
    struct config_totals totals;
};

/* Makes room for an entry, so that index_move cannot fail. Follow it with that or index_cancel. */
MUST_USE bool index_reserve(struct config_index *index, const struct entry *entry,
                            struct index_place *reserved, struct error *err);
void index_cancel(struct config_index *index, struct index_place *reserved);
/* Replaces what `place` stood for. A `reserved` of {0} takes the item out. */
void index_move(struct config_index *index, struct index_place *place,
                const struct index_place *reserved);

/* NULL if no item has this name. Follow `on_topic` for the others. */
const struct index_place *index_first(const struct config_index *index, const struct id *topic);
MUST_USE bool index_totals_of_issuer(const struct config_index *index, const char *name,
                                     struct config_totals *totals, struct error *err);
