/* Points of a curve. They are encoded uncompressed, and the identity has no encoding. */
#pragma once

#include "crypto/ecdsa/scalar.h"

#define POINTS_ROW_MAX 64

/* It stands for (x / z^2, y / z^3), all in Montgomery form. With z = 0 it is the identity. */
struct point {
    mp_limb_t x[MODULAR_MAX_LIMBS];
    mp_limb_t y[MODULAR_MAX_LIMBS];
    mp_limb_t z[MODULAR_MAX_LIMBS];
};

/* Anything but a point of the curve fails the reader, and gives the identity. */
void get_point(struct reader *in, const struct curve *curve, struct point *point);
/*
 * Encoding takes an inversion, which the points of a row share. It runs in constant time, since the
 * z of a multiple says something of its scalar. If any is the identity, all of `encoded` is zero.
 */
MUST_USE bool points_encode(const struct curve *curve, const struct point *row, size_t count,
                            uint8_t encoded[][POINT_MAX_LEN]);

/* The rest is for public points only. */
bool point_is_identity_var(const struct curve *curve, const struct point *point);
void point_add_var(const struct curve *curve, struct point *sum, const struct point *term);
/* The sum of weights[i] terms[i], by doubling and adding, which suits small weights. */
void point_dot_var(const struct curve *curve, struct point *sum, const struct point *terms,
                   const int64_t *weights, size_t count);
/* It is zero for the identity. */
void point_x_var(const struct curve *curve, const struct point *point, struct scalar *x_mod_q);
