/* EC keys, and changes to the scalars and points inside a message. */
#pragma once

#include "crypto/ecdsa/point.h"
#include "crypto/feldman/sharing.h"
#include "support/shared_key.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `curve` is being declared */
#define FOR_EACH_CURVE(curve)                                                                      \
    for (const struct curve *curve = curve_of(CURVE_P256); (curve) != NULL;                        \
         (curve) = curve_of((curve)->id + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

struct test_key ec_key_generate(const struct curve *curve);
/* In any group, with no dealer. It fills in `key`, whose `secret` has only the public half. */
struct shared_key key_generate_shared(const struct feldman_plan *generation, struct test_key *key);

/* The identity fails the buffer. */
void put_point(struct buffer *out, const struct curve *curve, const struct point *point);
/* Appends x G. */
void put_multiple(struct buffer *out, const struct curve *curve, const struct scalar *x);

struct scalar random_scalar(const struct curve *curve);
/* `at` is a position in bytes. */
struct scalar scalar_at(const struct curve *curve, const struct buffer *bytes, size_t at);
void shift_scalar(const struct curve *curve, struct buffer *bytes, size_t at,
                  const struct scalar *offset);
/* Adds offset G. */
void shift_point(const struct curve *curve, struct buffer *bytes, size_t at,
                 const struct scalar *offset);
/* Writes q, the lowest value that is no scalar. */
void write_order(const struct curve *curve, struct buffer *bytes, size_t at);
