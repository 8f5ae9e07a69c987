/* Every share of one epoch in one place, to reshare and heal without nodes. */
#pragma once

#include "crypto/share_ops.h"
#include "support/keys.h"

struct shared_key {
    const struct scheme *scheme;
    const struct test_key *key;
    unsigned threshold;
    node_set members;
    struct buffer commitments;
    struct buffer shares[NODE_SLOTS];
};

struct shared_key shared_key_deal(const struct scheme *scheme, const struct test_key *key,
                                  node_set members, unsigned threshold);
struct shared_key shared_key_copy(const struct shared_key *shared);
void shared_key_free(struct shared_key *shared);

struct sharing shared_key_sharing(const struct shared_key *shared);
bool shared_key_accepts(const struct shared_key *shared, unsigned index,
                        const struct buffer *share);
/* RSA's offset keeps the top byte non-zero, so no power's time shows a share's length. */
void assert_shares_keep_their_length(const struct shared_key *shared);
/* Whether `set` makes OpenSSL's result, when the nodes in `stale` use their shares of `other`. */
bool shared_key_signs(const struct shared_key *shared, const struct shared_key *other, node_set set,
                      node_set stale);

/* Nodes outside `members` keep their old shares. */
void shared_key_reshare(struct shared_key *shared, node_set members);
void shared_key_donate(const struct shared_key *shared, const struct healing *healing,
                       struct buffer donations[static NODE_SLOTS]);
bool recovers(const struct healing *healing, const struct buffer donations[static NODE_SLOTS],
              struct buffer *share);

/* Adds factor * 2^exponent to a big-endian number, which wraps at its length. */
void add_to(struct buffer *number, int64_t factor, size_t exponent);
void free_each(struct buffer buffers[static NODE_SLOTS]);
