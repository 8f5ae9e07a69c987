#include "support/shared_key.h"

#include "crypto/rsa/partial.h"
#include "crypto/share_ops.h"
#include "support/unit.h"

void free_each(struct buffer buffers[static NODE_SLOTS])
{
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&buffers[i]);
}

void add_to(struct buffer *number, int64_t factor, size_t exponent)
{
    size_t len = number->len;
    struct fixed_int value;
    struct fixed_int term;
    fixed_int_from_bytes(&value, 8 * len, buffer_span(number));
    fixed_int_init(&term, 8 * len);
    fixed_int_add_power_of_two(&term, exponent);
    fixed_int_scale(&term, factor);
    fixed_int_add(&value, &term);
    buffer_free(number);
    put_fixed_int(number, &value, len);
}

struct sharing shared_key_sharing(const struct shared_key *shared)
{
    return (struct sharing){&shared->key->public_key, shared->threshold, shared->members,
                            buffer_span(&shared->commitments)};
}

struct shared_key shared_key_deal(const struct scheme *scheme, const struct test_key *key,
                                  node_set members, unsigned threshold)
{
    struct error err;
    struct dealt dealt = {0};
    struct shared_key shared = {
        .scheme = scheme, .key = key, .threshold = threshold, .members = members};
    struct sharing sharing = shared_key_sharing(&shared);
    assert_ok(share_ops_of(scheme)->deal(&sharing, key->secret, &dealt, &err), &err);
    shared.commitments = dealt.commitments;
    memcpy(shared.shares, dealt.shares, sizeof(shared.shares));
    return shared;
}

struct shared_key shared_key_copy(const struct shared_key *shared)
{
    struct shared_key copy = {.scheme = shared->scheme,
                              .key = shared->key,
                              .threshold = shared->threshold,
                              .members = shared->members};
    put_span(&copy.commitments, buffer_span(&shared->commitments));
    FOR_EACH_NODE (i, shared->members)
        put_span(&copy.shares[i], buffer_span(&shared->shares[i]));
    return copy;
}

void shared_key_free(struct shared_key *shared)
{
    buffer_free(&shared->commitments);
    free_each(shared->shares);
}

bool shared_key_accepts(const struct shared_key *shared, unsigned index, const struct buffer *share)
{
    struct sharing sharing = shared_key_sharing(shared);
    return share_ops_of(shared->scheme)->share_is_valid(&sharing, index, buffer_span(share));
}

void assert_shares_keep_their_length(const struct shared_key *shared)
{
    bool additive = shared->scheme->is_additive;
    FOR_EACH_NODE (i, shared->members) {
        assert_int_equal(8 * shared->shares[i].len,
                         shared->key->public_key.rsa->width + (additive ? 192 : 256));
        assert_true(shared->shares[i].data[0] >= (additive ? 0x40 : 0x04));
    }
}

bool shared_key_signs(const struct shared_key *shared, const struct shared_key *other, node_set set,
                      node_set stale)
{
    const struct public_key *key = &shared->key->public_key;
    struct error err;
    struct buffer x = {0};
    struct buffer root = {0};
    struct buffer expected = {0};
    struct buffer answers[NODE_SLOTS] = {0};
    struct span spans[NODE_SLOTS] = {0};
    put_random_residue(&x, shared->key);
    FOR_EACH_NODE (i, set) {
        struct span share = buffer_span(&(set_has(stale, i) ? other : shared)->shares[i]);
        assert_ok(rsa_partial(key->rsa, share, buffer_span(&x), &answers[i], &err), &err);
        spans[i] = buffer_span(&answers[i]);
    }
    enum combined verdict = shared->scheme->combine_var(key, buffer_span(&x), set, 0, spans, &root);
    bool ok = verdict == COMBINED_OK;
    assert_int_not_equal(verdict, COMBINED_NO_MEMORY);
    if (ok)
        put_openssl_root(&expected, shared->key, buffer_span(&x));
    assert_span_equal(buffer_span(&root), buffer_span(&expected));
    free_each(answers);
    buffer_free(&x);
    buffer_free(&root);
    buffer_free(&expected);
    return ok;
}

void shared_key_reshare(struct shared_key *shared, node_set members)
{
    struct buffer drawn[NODE_SLOTS][NODE_SLOTS] = {0};
    struct buffer commitments = {0};
    shared->members = members;
    struct sharing parent = shared_key_sharing(shared);
    FOR_EACH_NODE (h, members)
        assert_true(share_ops_of(shared->scheme)->draw_deltas(&parent, h, drawn[h]));
    FOR_EACH_NODE (i, members) {
        struct span deltas[NODE_SLOTS] = {0};
        struct reshare_result renewal = {0};
        FOR_EACH_NODE (h, members)
            deltas[h] = buffer_span(&drawn[h][i]);
        assert_true(
            share_ops_of(shared->scheme)
                ->apply_deltas(&parent, i, buffer_span(&shared->shares[i]), deltas, &renewal));
        buffer_free(&shared->shares[i]);
        shared->shares[i] = renewal.share;
        if (shared->scheme->is_additive || commitments.len == 0)
            put_span(&commitments, buffer_span(&renewal.commitments));
        else
            assert_span_equal(buffer_span(&commitments), buffer_span(&renewal.commitments));
        buffer_free(&renewal.commitments);
    }
    FOR_EACH_NODE (h, members)
        free_each(drawn[h]);
    buffer_free(&shared->commitments);
    shared->commitments = commitments;
}

void shared_key_donate(const struct shared_key *shared, const struct healing *healing,
                       struct buffer donations[static NODE_SLOTS])
{
    struct buffer pads[NODE_SLOTS][NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, healing->donors) {
        FOR_EACH_NODE (h, healing->donors & ~node_bit(i))
            assert_true(share_ops_of(shared->scheme)->heal_mask(healing->sharing.key, &pads[i][h]));
    }
    FOR_EACH_NODE (i, healing->donors) {
        struct span sent[NODE_SLOTS] = {0};
        struct span received[NODE_SLOTS] = {0};
        FOR_EACH_NODE (h, healing->donors) {
            sent[h] = buffer_span(&pads[i][h]);
            received[h] = buffer_span(&pads[h][i]);
        }
        assert_true(share_ops_of(shared->scheme)
                        ->heal_contribution(healing, i, buffer_span(&shared->shares[i]), sent,
                                            received, &donations[i]));
    }
    FOR_EACH_NODE (i, healing->donors)
        free_each(pads[i]);
}

bool recovers(const struct healing *healing, const struct buffer donations[static NODE_SLOTS],
              struct buffer *share)
{
    struct span spans[NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, healing->donors)
        spans[i] = buffer_span(&donations[i]);
    static const struct share_ops *const healers[FAMILY_COUNT] = {[FAMILY_RSA] = &share_ops_t_rsa,
                                                                  [FAMILY_EC] = &share_ops_ecdsa,
                                                                  [FAMILY_ED25519] =
                                                                      &share_ops_ed25519};
    return healers[healing->sharing.key->family]->recover(healing, spans, share);
}
