/* What a new roster would do to a key, which decides whether the admin may sign it. */
#pragma once

#include "config/roster.h"
#include "protocol/epoch.h"

struct roster_change {
    const struct roster *before;
    const struct roster *after;
    node_set up; /* of `before` */
};

struct roster_safety {
    node_set staying;     /* reachable holders that stay */
    node_set departed;    /* possible holders that are removed, replaced or unreachable */
    bool too_few_signers; /* unsafe: too few nodes would be left to sign */
    bool exposes_key;     /* unsafe: the shares of the departed are enough to make the key */

    node_set needs_deal;      /* new or replaced nodes that are not eligible for the epoch */
    node_set needs_old_state; /* replaced nodes whose share cannot be healed */
};

/* The nodes that keep their pin and get another address. */
node_set roster_movers(const struct roster *before, const struct roster *after);
/*
 * For a key's current epoch and its reachable holders. `origin` is the roster in the epoch's
 * record: whoever has left since then still has a share. If it is NULL, anyone may have.
 * An `eligible` set that is wider than the true one errs on the safe side.
 */
struct roster_safety roster_safety_of(const struct roster_change *change, const struct epoch *epoch,
                                      const struct roster *origin, node_set holders);
