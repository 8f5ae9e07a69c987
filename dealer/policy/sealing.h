/*
 * The keys that protect RSA keys' rejection secrets. Each policy has a fresh one, which its admins
 * can open and which opens its parent's, so no key entry is ever sealed again. See docs/custody.md.
 */
#pragma once

#include "config/chain.h"

/* What the spans of new terms point to. Starts as {0}. */
struct sealed_keys {
    struct buffer for_admin[ADMINS_MAX];
    struct buffer of_parent;
};

/* Gives the terms that are to follow the chain their sealing key. `admin` is one of the chain's. */
MUST_USE bool sealing_make(struct policy_terms *next, struct sealed_keys *storage,
                           const struct chain *chain, const struct identity *admin,
                           struct error *err);
void sealed_keys_free(struct sealed_keys *storage);
/*
 * For one of the next policy's admins: the key is new, opens, and opens the parent's. For the first
 * policy that is tried on `sample`, a key entry's sealed secret, unless it is empty.
 */
MUST_USE bool sealing_check(const struct policy_terms *next, const struct chain *chain,
                            const struct identity *admin, struct span sample, struct error *err);

/* Appends it in the form for the chain's newest policy. An issuer also seals it to itself. */
MUST_USE bool rejection_secret_seal(const struct chain *chain, const struct identity *dealer,
                                    const struct id *secret, struct buffer *sealed);
/* Works for the issuer that sealed it, and for an admin of that day or of any later policy. */
MUST_USE bool rejection_secret_open(const struct chain *chain, const struct identity *identity,
                                    struct span sealed, struct id *secret);
