#include "support/test_batch.h"

#include "crypto/ecdsa/sign.h"
#include "support/unit.h"

#include <openssl/evp.h>

/* Frees `out`. */
static void post(struct test_batch *batch, unsigned sender, struct buffer out[static NODE_SLOTS])
{
    FOR_EACH_NODE (i, presign_receivers(&batch->plan, batch->round))
        put_span(&batch->mail[sender][i],
                 buffer_span(&out[out[PRESIGN_TO_ALL].len > 0 ? PRESIGN_TO_ALL : i]));
    buffer_free(&out[PRESIGN_TO_ALL]);
    free_each(out);
}

struct test_batch *test_batch_begin(const struct shared_key *shared, node_set members,
                                    node_set signers, unsigned count)
{
    struct test_batch *batch = calloc(1, sizeof(*batch));
    assert_non_null(batch);
    batch->shared = shared;
    batch->plan = (struct batch_plan){shared->key->public_key.curve, shared->threshold, members,
                                      signers, count};
    batch->round = 1;
    FOR_EACH_NODE (i, members) {
        struct buffer out[NODE_SLOTS] = {0};
        batch->state[i] = malloc(presigning_size(&batch->plan));
        assert_ok(presign_begin(batch->state[i], &batch->plan, i, buffer_span(&shared->shares[i]),
                                out, &batch->why[i]),
                  &batch->why[i]);
        post(batch, i, out);
    }
    return batch;
}

void test_batch_free(struct test_batch *batch)
{
    FOR_EACH_NODE (i, batch->plan.members) {
        free(batch->state[i]);
        free_each(batch->mail[i]);
    }
    free_each(batch->presignatures);
    free(batch);
}

static bool receive(struct test_batch *batch, unsigned self, struct buffer out[static NODE_SLOTS])
{
    struct span in[NODE_SLOTS] = {0};
    FOR_EACH_NODE (h, batch->plan.members)
        in[h] = buffer_span(&batch->mail[h][self]);
    return batch->round < PRESIGN_ROUNDS
               ? presign_step(batch->state[self], batch->round, in, out, &batch->why[self])
               : presign_finish(batch->state[self], in, &batch->presignatures[self],
                                &batch->why[self]);
}

static void deliver(struct test_batch *batch)
{
    struct buffer out[NODE_SLOTS][NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, presign_receivers(&batch->plan, batch->round))
        batch->failed |= receive(batch, i, out[i]) ? 0 : node_bit(i);
    batch->round++;
    FOR_EACH_NODE (h, batch->plan.members) {
        free_each(batch->mail[h]);
        post(batch, h, out[h]);
    }
}

bool test_batch_reach(struct test_batch *batch, unsigned round)
{
    while (batch->failed == 0 && batch->round < round)
        deliver(batch);
    return batch->failed == 0;
}

bool test_batch_finish(struct test_batch *batch)
{
    return test_batch_reach(batch, PRESIGN_ROUNDS + 1);
}

void test_batch_answer(const struct test_batch *batch, unsigned signer, unsigned position,
                       struct span digest, struct buffer *answer)
{
    const struct buffer *all = &batch->presignatures[signer];
    size_t len = presignature_len(batch->plan.curve);
    assert_int_equal(all->len, batch->plan.count * len);
    assert_true(ecdsa_answer(batch->plan.curve, (struct span){all->data + position * len, len},
                             digest, answer));
}

bool test_batch_combines(const struct test_batch *batch, struct span digest,
                         const struct buffer answers[static NODE_SLOTS])
{
    const struct test_key *key = batch->shared->key;
    struct span spans[NODE_SLOTS] = {0};
    struct buffer der = {0};
    FOR_EACH_NODE (i, batch->plan.signers)
        spans[i] = buffer_span(&answers[i]);
    struct ec_verifier own;
    assert_true(ec_verifier_init(&own, &key->public_key));
    enum combined verdict = ecdsa_combine_var(&own, digest, batch->plan.signers, spans, &der);
    bool released = verdict == COMBINED_OK;
    ec_verifier_free(&own);
    assert_int_equal(verdict, der.len > 0 ? COMBINED_OK : COMBINED_WRONG);
    if (released) {
        EVP_PKEY_CTX *verifier = EVP_PKEY_CTX_new_from_pkey(NULL, key->secret, NULL);
        assert_int_equal(EVP_PKEY_verify_init(verifier), 1);
        assert_int_equal(EVP_PKEY_verify(verifier, der.data, der.len, digest.data, digest.len), 1);
        EVP_PKEY_CTX_free(verifier);
    }
    buffer_free(&der);
    return released;
}

bool test_batch_signs(const struct test_batch *batch, unsigned position, struct span digest)
{
    struct buffer answers[NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, batch->plan.signers)
        test_batch_answer(batch, i, position, digest, &answers[i]);
    bool released = test_batch_combines(batch, digest, answers);
    free_each(answers);
    return released;
}
