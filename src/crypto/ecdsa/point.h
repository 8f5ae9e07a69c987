/* Points of a curve. They are encoded uncompressed, and the identity has no encoding. */
#pragma once

#include "crypto/ecdsa/scalar.h"

#define POINTS_ROW_MAX 32

/* A workspace. After one failure the calls below do nothing, so test `failed` at the end. */
struct points {
    const struct curve *curve;
    BN_CTX *scratch;
    BN_CTX *secret_scratch;
    EC_POINT *term[MAX_NODES];
    EC_POINT *sum;
    EC_POINT *row[POINTS_ROW_MAX];
    size_t row_len;
    bool failed;
};

void points_open(struct points *points, const struct curve *curve);
/* Returns true unless something failed. */
bool points_close(struct points *points);

/* Sets a term. Anything but a point of the curve fails the reader and `points`. */
void get_point(struct reader *in, struct points *points, size_t term);
/* Sets the sum to that of weights[i] term[i], by doubling and adding. All of it is public. */
void points_dot_var(struct points *points, const int64_t *weights, size_t count);
bool points_sum_is_identity_var(const struct points *points);
/* Both fail for the identity. */
void put_points_sum(struct buffer *out, struct points *points);
void points_sum_x_var(struct points *points, struct scalar *x_mod_q);

MUST_USE bool scalar_to_bignum(const struct curve *curve, const struct scalar *x, BIGNUM *number);
/* Sets the sum to x G, in constant time. */
void points_multiply(struct points *points, const struct scalar *x);
/* Appends x G, in constant time. It fails if x is zero. */
void put_multiple(struct buffer *out, struct points *points, const struct scalar *x);

/* Encoding a point takes an inversion, half the cost of x G. The points of a row share one. */
void points_add_sum_to_row(struct points *points);
/* Empties the row. It fails if any point is the identity, and then all of `encoded` is zero. */
void points_encode_row(struct points *points,
                       uint8_t encoded[static POINTS_ROW_MAX][POINT_MAX_LEN]);
