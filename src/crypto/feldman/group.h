/*
 * A group of prime order q with generator G, as Feldman's sharing needs it. Scalars and points are
 * handled in their encodings, which differ between groups.
 */
#pragma once

#include "crypto/scheme.h"

/* Below q. */
struct group_scalar {
    uint8_t bytes[SCALAR_MAX_LEN];
};

/* A public point and its small public weight, which is positive. */
struct group_term {
    const uint8_t *point;
    int64_t weight;
};

#define GROUP_TERMS_MAX (MAX_NODES + 1)

struct group;

/* Only those named _var may take a time that depends on a value. A result may be an operand. */
struct group_ops {
    /* Makes its result public. */
    bool (*is_scalar)(const struct group *group, const uint8_t *bytes);
    bool (*draw)(const struct group *group, struct group_scalar *x);
    /* Both numbers are below 2^30 in size, and the denominator is positive. */
    struct group_scalar (*ratio_var)(const struct group *group, int64_t numerator,
                                     int64_t denominator);
    /* a b + c */
    void (*multiply_add)(const struct group *group, struct group_scalar *result,
                         const struct group_scalar *a, const struct group_scalar *b,
                         const struct group_scalar *c);
    /* x G, which becomes public. It fails for zero. */
    bool (*multiple)(const struct group *group, uint8_t point[static POINT_MAX_LEN],
                     const struct group_scalar *x);
    /* It fails if a term or the sum is the identity, or a term is no point of the group. */
    bool (*sum_var)(const struct group *group, uint8_t sum[static POINT_MAX_LEN],
                    const struct group_term *terms, size_t count);
    /* The encoding of the public key whose point this is. */
    void (*put_public_key)(struct buffer *out, const struct group *group, const uint8_t *point);
};

struct group {
    enum group_id id;
    size_t scalar_len;
    size_t point_len;
    const struct scheme *scheme;
    const struct group_ops *ops;
    const char *openssl_name; /* of its keys' type */
    size_t openssl_bits;      /* as OpenSSL reports them for such a key */
};

extern const struct group_ops group_ops_ec;
extern const struct group_ops group_ops_ed25519;

/* NULL for an unknown id, or if memory runs out. */
const struct group *group_of(enum group_id id);
/* NULL for an RSA key. */
const struct group *group_of_key(const struct public_key *key);

/* False, with zero, unless the bytes are one scalar and nothing else. */
MUST_USE bool group_scalar_decode(const struct group *group, struct group_scalar *x,
                                  struct span bytes);
void put_group_scalar(struct buffer *out, const struct group *group, const struct group_scalar *x);
/* The polynomial's value at a node's index. */
void group_evaluate(const struct group *group, struct group_scalar *value,
                    const struct group_scalar *coefficients, unsigned count, unsigned index);
/* The value at 0 of the polynomial through the set's values. False if one is no scalar. */
MUST_USE bool group_interpolate(const struct group *group, struct group_scalar *x, node_set set,
                                const struct span values[static NODE_SLOTS]);
/* The weight of node `index` when the set interpolates at `at`. */
struct group_scalar group_lagrange_var(const struct group *group, node_set set, unsigned index,
                                       unsigned at);
