/* Every member of one batch of presignatures in one place, with their messages open to change. */
#pragma once

#include "crypto/ecdsa/presign.h"
#include "support/ec_key.h"

struct test_batch {
    const struct shared_key *shared;
    struct batch_plan plan;
    struct presigning *state[NODE_SLOTS];
    unsigned round;                             /* the one that is in the mail */
    struct buffer mail[NODE_SLOTS][NODE_SLOTS]; /* by sender, then receiver */
    node_set failed;
    struct error why[NODE_SLOTS];
    struct buffer presignatures[NODE_SLOTS];
};

/* Leaves round 1 in the mail. */
struct test_batch *test_batch_begin(const struct shared_key *shared, node_set members,
                                    node_set signers, unsigned count);
void test_batch_free(struct test_batch *batch);
/* Both deliver round after round, and stop with false after one that any member refuses. */
bool test_batch_reach(struct test_batch *batch, unsigned round);
bool test_batch_finish(struct test_batch *batch);

void test_batch_answer(const struct test_batch *batch, unsigned signer, unsigned position,
                       struct span digest, struct buffer *answer);
/* Whether the combiner releases a signature. One that it does release must pass OpenSSL. */
bool test_batch_combines(const struct test_batch *batch, struct span digest,
                         const struct buffer answers[static NODE_SLOTS]);
bool test_batch_signs(const struct test_batch *batch, unsigned position, struct span digest);
