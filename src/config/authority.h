/* Which entries are valid under a chain's newest policy. See docs/custody.md. */
#pragma once

#include "config/chain.h"
#include "config/key_entry.h"
#include "config/roster.h"

/* Fails with ERROR_DENIED. Until the manifest is whole, that may only mean "not yet". */
MUST_USE bool entry_is_valid(const struct entry *entry, const struct chain *chain,
                             struct error *err);
/* Whether the newest policy's manifest has its digest, which alone does not make it valid. */
bool entry_is_listed(const struct entry *entry, const struct chain *chain);
/*
 * Like entry_beats, but under a policy two tombstones rank first by who vouches for them: a quorum,
 * then one signer, then only the manifest, then nobody.
 */
bool entry_outranks(const struct entry *challenger, const struct entry *holder,
                    const struct chain *chain);
/* A tombstone that is signed as the policy before required, and is not valid under the newest. */
bool tombstone_is_orphaned(const struct entry *entry, const struct chain *chain);
bool issuer_owns(const struct policy_issuer *issuer, const struct key_entry *key);
/*
 * False for an issuer's unlisted entry about a key that it does not own. Validity cannot tell,
 * since only the key's own entry has the name that must have the issuer's prefix.
 */
bool entry_fits_key(const struct entry *entry, const struct key_entry *key,
                    const struct chain *chain);
/* Whether a roster may be the present one. One that only the manifest lists is just for records. */
bool roster_may_be_in_force(const struct entry *roster, const struct chain *chain);
/* Parses and checks. */
struct entry *entry_verify(struct span encoded, const struct chain *chain, struct error *err);

/* For logs: "ana, ben" or "issuer acme", by the policy that it was signed under. */
const char *entry_signer_names(const struct entry *entry, const struct chain *chain,
                               char text[static ADMIN_LIST_SIZE]);

/*
 * Replaces *entry and *roster if `offered` is a valid roster that beats them. An empty offer or an
 * older roster is no error. `changed` may be NULL.
 */
MUST_USE bool roster_upgrade(struct roster *roster, struct entry **entry, struct span offered,
                             const struct chain *chain, bool *changed, struct error *err);
/* Replaces them whatever their generation, since a new policy ends every other roster. */
MUST_USE bool roster_of_policy(struct roster *roster, struct entry **entry,
                               const struct policy *policy, struct error *err);
