/* The curves of ECDSA keys. Each has prime order q and a generator G. */
#pragma once

#include "crypto/ecdsa/modular.h"

#include <openssl/ec.h>

#define SCALAR_MAX_LIMBS MODULAR_MAX_LIMBS
#define SCALAR_MAX_LEN 66
#define POINT_MAX_LEN (1 + 2 * SCALAR_MAX_LEN)
#define CURVE_NAMES "P-256, P-384 or P-521"

/* These numbers are stored. Only append. */
enum curve_id {
    CURVE_P256 = 1,
    CURVE_P384 = 2,
    CURVE_P521 = 3,
};

/* Immutable, and never freed. */
struct curve {
    enum curve_id id;
    const char *name;
    int nid;
    size_t bits;      /* of q, and of a coordinate */
    size_t len;       /* of an encoded scalar */
    size_t point_len; /* of an uncompressed point */
    mp_size_t limbs;
    struct modulus order;
    struct modulus prime;
    /* Of y^2 = x^3 + a x + b, in Montgomery form. */
    mp_limb_t one[MODULAR_MAX_LIMBS];
    mp_limb_t a[MODULAR_MAX_LIMBS];
    mp_limb_t b[MODULAR_MAX_LIMBS];
    EC_GROUP *group;
};

/* Both give NULL for any other curve. The name may be any that OpenSSL has for it. */
const struct curve *curve_of(enum curve_id id);
const struct curve *curve_by_name(const char *name);
