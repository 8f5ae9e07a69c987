/*
 * The messages that carry policies. See "Wire messages" in docs/formats.md.
 *
 * MESSAGE_POLICY brings two chains level, a policy at a time and in either direction, and then
 * exchanges rosters as MESSAGE_ROSTER does. Its request and its reply have the same fields.
 */
#pragma once

#include "config/chain.h"

/* The newest policy of a chain. */
struct policy_head {
    uint64_t version;
    struct id hash;
};

struct policy_exchange {
    struct policy_head head; /* the sender's */
    struct span policy;      /* the one after the receiver's newest, or empty */
    struct span roster;      /* valid under `head`, or empty */
};

/* `theirs` is the receiver's version or, if that is not known yet, the sender's own. */
void put_policy_exchange(struct buffer *out, const struct chain *own, uint64_t theirs,
                         struct span roster);
void get_policy_exchange(struct reader *in, struct policy_exchange *exchange);

/*
 * A node with a policy begins each page of a poll with its head, in the place of an entry. To an
 * older Hermes it looks like an entry of a newer format.
 */
void put_policy_notice(struct buffer *out, const struct chain *own);
/* False if the bytes are an entry. */
bool policy_notice_decode(struct span entry, struct policy_head *head);

/*
 * MESSAGE_PROPOSE is an unsigned policy as a blob, then both quorums' signatures of its
 * proposal_hash, from anyone. If it may come next, the node keeps it in memory, lets its admins
 * poll and fetch, and takes its pages. The reply is empty. The dealer may yet give the policy up,
 * so the signatures that would apply it are left out.
 */
void put_proposal(struct buffer *out, const struct policy *policy, struct span signatures);

/*
 * MESSAGE_MANIFEST is a page's hash and a blob. An empty blob asks for the page, and otherwise it
 * is the page, of the newest policy or the proposed one. The reply is the page as a blob, empty if
 * the node lacks it or was brought it.
 *
 * MESSAGE_QUORUM is the id `tester`, then a list of signatures. The reply is empty.
 */

/*
 * What admins sign in MESSAGE_QUORUM, to give one link their rights. While it is open, the holder
 * of `tester` may use every key.
 */
MUST_USE bool quorum_hash(const struct id *policy, const struct id *exporter,
                          const struct id *tester, struct id *hash);
