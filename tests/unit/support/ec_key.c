#include "support/ec_key.h"

#include "crypto/ecdsa/multiple.h"
#include "crypto/key_family.h"
#include "crypto/share_ops.h"
#include "seed.h"
#include "support/unit.h"

#include <openssl/evp.h>

struct test_key ec_key_generate(const struct curve *curve)
{
    seed_openssl(true);
    EVP_PKEY *secret = EVP_PKEY_Q_keygen(NULL, NULL, "EC", curve->name);
    seed_openssl(false);
    return test_key_of(secret);
}

struct shared_key key_generate_shared(const struct feldman_plan *generation, struct test_key *key)
{
    struct error err;
    struct buffer drawn[NODE_SLOTS][NODE_SLOTS] = {0};
    struct shared_key shared = {.scheme = generation->group->scheme,
                                .key = key,
                                .threshold = generation->threshold,
                                .members = generation->members};
    FOR_EACH_NODE (h, shared.members)
        assert_true(feldman_draw_contribution(generation, drawn[h]));
    FOR_EACH_NODE (i, shared.members) {
        struct span parts[NODE_SLOTS] = {0};
        struct reshare_result sum = {0};
        FOR_EACH_NODE (h, shared.members)
            parts[h] = buffer_span(&drawn[h][i]);
        assert_true(feldman_sum_contributions(generation, i, parts, &sum));
        shared.shares[i] = sum.share;
        if (shared.commitments.len == 0)
            put_span(&shared.commitments, buffer_span(&sum.commitments));
        assert_span_equal(buffer_span(&shared.commitments), buffer_span(&sum.commitments));
        buffer_free(&sum.commitments);
    }
    FOR_EACH_NODE (h, shared.members)
        free_each(drawn[h]);

    *key = (struct test_key){0};
    generation->group->ops->put_public_key(&key->encoded, generation->group,
                                           shared.commitments.data);
    assert_ok(public_key_decode(&key->public_key, buffer_span(&key->encoded), &err), &err);
    key->secret = key_family_of(key->public_key.family)->to_openssl(&key->public_key);
    assert_non_null(key->secret);
    return shared;
}

void put_point(struct buffer *out, const struct curve *curve, const struct point *point)
{
    uint8_t encoded[1][POINT_MAX_LEN];
    out->failed |= !points_encode(curve, point, 1, encoded);
    put_bytes(out, encoded[0], curve->point_len);
}

void put_multiple(struct buffer *out, const struct curve *curve, const struct scalar *x)
{
    uint8_t encoded[1][POINT_MAX_LEN];
    out->failed |= !multiples_encode(curve, &x, 1, encoded);
    put_bytes(out, encoded[0], curve->point_len);
}

struct scalar random_scalar(const struct curve *curve)
{
    struct scalar_source source = {0};
    struct scalar x = {0};
    scalar_draw(&source, curve, &x);
    assert_false(source.failed);
    return x;
}

static struct reader reader_at(const struct buffer *bytes, size_t at)
{
    assert_true(at < bytes->len);
    return reader_of((struct span){bytes->data + at, bytes->len - at});
}

/* Frees `part`. */
static void overwrite(struct buffer *bytes, size_t at, struct buffer *part)
{
    assert_true(at + part->len <= bytes->len);
    for (size_t i = 0; i < part->len; i++)
        bytes->data[at + i] = part->data[i];
    buffer_free(part);
}

struct scalar scalar_at(const struct curve *curve, const struct buffer *bytes, size_t at)
{
    struct reader in = reader_at(bytes, at);
    struct scalar x = {0};
    get_scalar(&in, curve, &x);
    assert_false(in.failed);
    return x;
}

void shift_scalar(const struct curve *curve, struct buffer *bytes, size_t at,
                  const struct scalar *offset)
{
    struct buffer shifted = {0};
    struct scalar x = scalar_at(curve, bytes, at);
    scalar_add(curve, &x, &x, offset);
    put_scalar(&shifted, curve, &x);
    overwrite(bytes, at, &shifted);
}

void shift_point(const struct curve *curve, struct buffer *bytes, size_t at,
                 const struct scalar *offset)
{
    struct buffer multiple = {0};
    struct buffer shifted = {0};
    struct point points[2];
    put_multiple(&multiple, curve, offset);
    struct reader terms[] = {reader_at(bytes, at), reader_at(&multiple, 0)};
    for (size_t n = 0; n < COUNT_OF(terms); n++)
        get_point(&terms[n], curve, &points[n]);
    point_add_var(curve, &points[0], &points[1]);
    put_point(&shifted, curve, &points[0]);
    assert_false(terms[0].failed || terms[1].failed || shifted.failed);
    overwrite(bytes, at, &shifted);
    buffer_free(&multiple);
}

void write_order(const struct curve *curve, struct buffer *bytes, size_t at)
{
    assert_true(at + curve->len <= bytes->len);
    assert_true(BN_bn2binpad(EC_GROUP_get0_order(curve->group), bytes->data + at, (int)curve->len) >
                0);
}
