/* The newest policy that a combiner has verified, and the newest roster under it. */
#pragma once

#include "config/role_file.h"
#include "protocol/policy_message.h"

/* It has no lock of its own. */
struct trust {
    struct chain chain; /* only its newest policy */
    size_t bytes_taken; /* of all the policies that came from nodes */
    /*
     * On the way along the chain the roster stays as it was, since an intermediate one may lack
     * the node that is supplying the policies.
     */
    bool is_roster_due;
    struct entry *roster_entry;
    struct roster roster;
};

/* Free it even after a failure. */
MUST_USE bool trust_init(struct trust *trust, const struct credentials *credentials,
                         struct error *err);
void trust_free(struct trust *trust);

/*
 * A newer roster that was signed under another policy is no error, since the node may be ahead or
 * behind. It is left unverified, and sets *is_foreign.
 */
MUST_USE bool trust_offer_roster(struct trust *trust, struct span offered, bool *is_foreign,
                                 struct error *err);
MUST_USE bool trust_take_exchange(struct trust *trust, const struct policy_exchange *theirs,
                                  struct error *err);
