/*
 * Deleting a key or revoking a client. Either is finished only when the nodes that lack the
 * tombstone are too few to sign. Until then the tombstone's body says what it removes, since the
 * entry with that name is gone and the command must be able to find it again.
 */
#pragma once

#include "dealer/cluster/config_change.h"

struct removal {
    struct target target;
    char name[NAME_SIZE];         /* of the key or the client */
    unsigned threshold;           /* this many nodes together can sign */
    node_set departed;            /* removed or replaced nodes that may hold the current epoch */
    const struct entry *approved; /* the tombstone to store, if it comes from a proposal */
};

/* The removal of the key itself. For one of its clients, set the pin and the name. */
struct removal removal_of_key(struct cluster *cluster, const struct survey_item *key);
/* False unless the tombstone says that its removal is unfinished. */
MUST_USE bool removal_of_tombstone(const struct cluster *cluster, const struct entry *tombstone,
                                   struct removal *removal);
/*
 * The next unfinished removal after position *at, which starts at 0: of a key with this name or,
 * if `key_id` is not NULL, of that key's client. A NULL name matches any.
 */
MUST_USE bool removal_next_unfinished(const struct cluster *cluster, const struct id *key_id,
                                      const char *name, size_t *at, struct removal *removal);
/*
 * Stores the tombstone on every reachable node. Fails unless that finishes the removal and `least`
 * nodes stored it. With `unsafe`, one node is enough, and any shortfall is only a warning.
 */
MUST_USE bool removal_store(struct cluster *cluster, const struct removal *removal, unsigned least,
                            bool unsafe, struct error *err);
/* Replaces the tombstone that was just sent with one that says what it removes. */
void removal_mark_unfinished(struct cluster *cluster, const struct removal *removal);
/* After a success, prints what the nodes that did not store it can still do. */
void removal_print_absent(const struct cluster *cluster, const struct removal *removal);
/* The summary of a deletion, and then that. */
void removal_print_deleted(const struct cluster *cluster, const struct removal *removal);
/* For a name that no reachable node knows: appends the nodes that may have missed its removal. */
void removal_explain_unknown(const struct cluster *cluster, struct error *err);
/* cluster_find_key, with that explanation. */
const struct survey_item *removal_find_key(const struct cluster *cluster, const char *name,
                                           struct error *err);
