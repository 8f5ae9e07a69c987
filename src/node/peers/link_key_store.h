/*
 * A node's link keys, in secret memory and in one file. A write that fails may still have reached
 * the disk, so a key is shown to a peer only after a write that succeeded.
 */
#pragma once

#include "node/state.h"

/* As libsodium has it: the seed, then the public key. */
struct link_key {
    struct id seed;
    struct id public_key;
};

/* What a node keeps for one peer. */
struct link_pair {
    struct id pin; /* zero if the place is free */

    struct link_key own[2]; /* the current key and the next */
    uint64_t own_number;    /* of the current one */
    unsigned own_count;
    unsigned own_stored; /* how many of them are on disk */

    struct id held;
    uint64_t held_number;        /* 0 before first contact */
    uint64_t stored_held_number; /* the last one that reached the disk */
};

/*
 * The version of the policy that turned link keys on, or 0 if none can be used. Keys of an earlier
 * era are erased, since a peer may have seen the policy between that turned them off.
 */
uint64_t link_era(struct node *node);
/* NULL in era 0, and if memory or randomness fails. */
struct link_pair *link_pair_of(struct node *node, unsigned index);
/* Unless one is pending. */
void link_pair_draw_next(struct node *node, struct link_pair *pair);
/* Makes the next key current and erases the old one, if `confirmed` is exactly the next key. */
void link_pair_promote(struct node *node, struct link_pair *pair, const struct id *confirmed);
void link_pair_hold(struct node *node, struct link_pair *pair, const struct id *key,
                    uint64_t number);

/* Whether a key is about to be written, after which there will be more to tell a peer. */
bool link_store_is_awaited(const struct node *node);
/* Whether it is time to write. If that time is still to come, it makes sure of a tick. */
bool link_store_is_due(struct node *node);
/* Follows the roster, and writes the file if anything has changed. */
void link_store_tick(struct node *node);
MUST_USE bool link_store_restore(struct node *node, struct span file, struct error *err);
void link_store_free(struct link_store *store);
