/* OpenSSL has deprecated its tables of multiples, and offers nothing in their place. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/ecdsa/verify.h"

#include "crypto/context.h"
#include "crypto/ecdsa/multiple.h"

/* Of the whole process. */
static atomic_uint checks;
static atomic_uint tables;

bool ec_verifier_init(struct ec_verifier *verifier, const struct public_key *key)
{
    *verifier = (struct ec_verifier){.key = key, .run_began = checks};
    return true;
}

void ec_verifier_free(struct ec_verifier *verifier)
{
    EC_GROUP *table = atomic_exchange(&verifier->table, NULL);
    if (table != NULL)
        tables--;
    EC_GROUP_free(table);
}

static bool load_key(const struct public_key *key, EC_POINT *point, BN_CTX *scratch)
{
    return point != NULL &&
           EC_POINT_oct2point(key->curve->group, point, key->point, key->curve->point_len, scratch);
}

static EC_GROUP *make_table(const struct public_key *key)
{
    EC_GROUP *table = NULL;
#ifndef OPENSSL_NO_DEPRECATED_3_0
    const EC_GROUP *group = key->curve->group;
    EC_POINT *point = EC_POINT_new(group);
    table = load_key(key, point, NULL) ? EC_GROUP_dup(group) : NULL;
    if (table != NULL &&
        !(EC_GROUP_set_generator(table, point, EC_GROUP_get0_order(group), BN_value_one()) &&
          EC_GROUP_precompute_mult(table, NULL))) {
        EC_GROUP_free(table);
        table = NULL;
    }
    EC_POINT_free(point);
#else
    (void)key;
#endif
    return table;
}

/* a G + b Y. The table of Y's multiples may be NULL. */
static bool add_multiples_var(const struct public_key *key, const EC_GROUP *table,
                              const struct scalar *a, const struct scalar *b, struct point *sum)
{
    const struct curve *curve = key->curve;
    struct point second = {0};
    BN_CTX *scratch = BN_CTX_new_ex(crypto_context());
    BIGNUM *of_g = BN_new();
    BIGNUM *of_y = BN_new();
    EC_POINT *product = EC_POINT_new(curve->group);
    EC_POINT *other = EC_POINT_new(curve->group);
    bool ok = scratch != NULL && of_g != NULL && of_y != NULL && product != NULL && other != NULL &&
              scalar_to_bignum(curve, a, of_g) && scalar_to_bignum(curve, b, of_y);
    if (table == NULL)
        ok = ok && load_key(key, other, scratch) &&
             EC_POINT_mul(curve->group, product, of_g, other, of_y, scratch);
    else
        ok = ok && EC_POINT_mul(curve->group, product, of_g, NULL, NULL, scratch) &&
             EC_POINT_mul(table, other, of_y, NULL, NULL, scratch) &&
             point_from_openssl(curve, other, &second, scratch);
    ok = ok && point_from_openssl(curve, product, sum, scratch);
    if (ok)
        point_add_var(curve, sum, &second);
    EC_POINT_free(other);
    EC_POINT_free(product);
    BN_free(of_y);
    BN_free(of_g);
    BN_CTX_free(scratch);
    return ok;
}

/* With 0 < r, s < q, the x of (m / s) G + (r / s) Y must be r modulo q. */
static enum combined check_equation_var(const struct public_key *key, const EC_GROUP *table,
                                        struct span digest, struct span r_bytes,
                                        struct span s_bytes)
{
    const struct curve *curve = key->curve;
    struct scalar r;
    struct scalar s;
    struct scalar m;
    struct scalar x;
    struct point sum;
    if (!scalar_decode(curve, &r, r_bytes) || !scalar_decode(curve, &s, s_bytes) ||
        scalar_is_zero(curve, &r) || scalar_is_zero(curve, &s))
        return COMBINED_WRONG;
    scalar_invert_var(curve, &s, &s);
    scalar_of_digest(curve, &m, digest);
    scalar_multiply(curve, &m, &m, &s);
    scalar_multiply(curve, &s, &r, &s);

    if (!add_multiples_var(key, table, &m, &s, &sum))
        return COMBINED_NO_MEMORY;
    point_x_var(curve, &sum, &x);
    scalar_subtract(curve, &x, &x, &r);
    return scalar_is_zero(curve, &x) ? COMBINED_OK : COMBINED_WRONG;
}

static bool put_der(struct buffer *out, struct span r, struct span s)
{
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *first = BN_bin2bn(r.data, (int)r.len, NULL);
    BIGNUM *second = BN_bin2bn(s.data, (int)s.len, NULL);
    if (pair == NULL || !ECDSA_SIG_set0(pair, first, second)) {
        BN_free(first);
        BN_free(second);
        ECDSA_SIG_free(pair);
        return false;
    }
    int len = i2d_ECDSA_SIG(pair, NULL);
    uint8_t *bytes = len > 0 ? buffer_extend(out, (size_t)len) : NULL;
    bool ok = bytes != NULL && i2d_ECDSA_SIG(pair, &bytes) == len;
    ECDSA_SIG_free(pair);
    return ok;
}

/* Counts a check. True if it ends a run in which this key had its share of all checks. */
static bool proves_busy(struct ec_verifier *verifier)
{
    unsigned now = ++checks;
    return verifier->table == NULL && ++verifier->uses % VERIFIER_TABLE_AFTER == 0 &&
           now - atomic_exchange(&verifier->run_began, now) <=
               VERIFIER_TABLE_AFTER * VERIFIER_TABLES_MAX;
}

static void add_table(struct ec_verifier *verifier)
{
    EC_GROUP *none = NULL;
    EC_GROUP *table = ++tables <= VERIFIER_TABLES_MAX ? make_table(verifier->key) : NULL;
    if (table != NULL && atomic_compare_exchange_strong(&verifier->table, &none, table))
        return;
    EC_GROUP_free(table);
    tables--;
}

/* EVP_PKEY_verify would need a copy of the key, and calls a failed allocation a wrong signature. */
enum combined ec_verify_var(struct ec_verifier *verifier, struct span digest, struct span r,
                            struct span s, struct buffer *der)
{
    if (verifier->key->curve->id == CURVE_P256 && proves_busy(verifier))
        add_table(verifier);
    struct buffer encoded = {0};
    enum combined verdict = put_der(&encoded, r, s)
                                ? check_equation_var(verifier->key, verifier->table, digest, r, s)
                                : COMBINED_NO_MEMORY;
    if (verdict == COMBINED_OK)
        put_span(der, buffer_span(&encoded));
    buffer_free(&encoded);
    return verdict == COMBINED_OK && der->failed ? COMBINED_NO_MEMORY : verdict;
}
