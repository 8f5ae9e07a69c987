/*
 * Which of the epochs that nodes claim for a key may be believed. K - 1 liars can agree on any
 * summary, and can build a record for it from the admin's entries. So the mode and threshold come
 * from a signed entry, and the rest counts only from K holders, of whom one is honest. See
 * "Epochs" in docs/protocols.md.
 */
#pragma once

#include "base/table.h"
#include "protocol/epoch_record.h"
#include "protocol/poll_message.h"

/* What the dealer or a node has heard about one key. */
struct claims {
    const struct key_entry *key; /* the newest */
    const struct roster *roster;
    struct peer_epochs *const *reports; /* by node; NULL for one that does not know the key */
    node_set up;                        /* only these nodes count */
    node_set writable;
    const struct table *records; /* verified ones, for the entries of earlier deals; may be NULL */
};

/* How many more nodes may fail. Negative if too many already have. */
struct spares {
    int signing;
    int resharing;
};

node_set claim_holders(const struct claims *claims, const struct epoch *epoch);
/* Whether the admin is known to have signed the epoch's mode and threshold. */
bool claim_is_signed(const struct claims *claims, const struct epoch *epoch);
/* Whether it is signed, and has so many holders that every field is true. */
bool claim_is_confirmed(const struct claims *claims, const struct epoch *epoch);
/* The epoch that this node says it has adopted, if that is signed. Otherwise NULL. */
const struct epoch *claim_adopted_by(const struct claims *claims, unsigned node);
/* The epoch's eligible nodes if it is confirmed. Otherwise every node that may be eligible. */
node_set claim_eligible(const struct claims *claims, const struct epoch *epoch);

/* For both the dealer's status and a node's metrics. */
struct spares claims_spares(const struct claims *claims);
