/*
 * Integers modulo a curve's order q, always reduced. No branch or address depends on a value, and
 * nothing is allocated. A result may be one of the operands.
 */
#pragma once

#include "base/node_set.h"
#include "base/reader.h"
#include "crypto/ecdsa/curve.h"

/* 2k - 1 nodes must fit in a cluster. */
#define EC_THRESHOLD_MAX 8

struct scalar {
    mp_limb_t limb[SCALAR_MAX_LIMBS];
};

/* curve->len bytes, big-endian. A value that is not below q fails the reader. */
void get_scalar(struct reader *in, const struct curve *curve, struct scalar *x);
/* The same, for bytes that hold one scalar and nothing else. */
MUST_USE bool scalar_decode(const struct curve *curve, struct scalar *x, struct span bytes);
void put_scalar(struct buffer *out, const struct curve *curve, const struct scalar *x);
/* Any curve->len bytes, modulo q. */
void scalar_reduce(const struct curve *curve, struct scalar *x, const uint8_t *bytes);
/* The digest's leftmost bits, as many as q has, modulo q. */
void scalar_of_digest(const struct curve *curve, struct scalar *x, struct span digest);

void scalar_add(const struct curve *curve, struct scalar *sum, const struct scalar *a,
                const struct scalar *b);
void scalar_subtract(const struct curve *curve, struct scalar *difference, const struct scalar *a,
                     const struct scalar *b);
void scalar_multiply(const struct curve *curve, struct scalar *product, const struct scalar *a,
                     const struct scalar *b);
/* The sum of weights[i] values[i]. The weights are public; their sizes sum to 2^30 at most. */
void scalar_dot(const struct curve *curve, struct scalar *sum, const struct scalar *values,
                const int64_t *weights, size_t count);
/* The polynomial's value at a node's index. `count` is at most 8. */
void scalar_evaluate(const struct curve *curve, struct scalar *value,
                     const struct scalar *coefficients, unsigned count, unsigned index);
/* Makes its result public. */
bool scalar_is_zero(const struct curve *curve, const struct scalar *x);

/* For a public value. The inverse of zero is zero. */
void scalar_invert_var(const struct curve *curve, struct scalar *inverse, const struct scalar *x);
/* Both numbers are below 2^30 in size. */
struct scalar scalar_ratio_var(const struct curve *curve, int64_t numerator, int64_t denominator);
/* The weight of node `index` when the set interpolates at `at`. */
struct scalar scalar_lagrange_var(const struct curve *curve, node_set set, unsigned index,
                                  unsigned at);

/* Draws random bytes in bulk. Starts as {0}; wipe it when done. */
struct scalar_source {
    uint8_t pool[2048];
    size_t left;
    bool failed;
};

/* Uniform, unless source->failed is set afterwards. */
void scalar_draw(struct scalar_source *source, const struct curve *curve, struct scalar *x);
