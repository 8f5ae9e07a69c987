#include "crypto/ecdsa/curve.h"

#include "crypto/context.h"

#include <openssl/objects.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

static const struct curve curves[] = {
    {.id = CURVE_P256, .name = "P-256", .nid = NID_X9_62_prime256v1, .bits = 256},
    {.id = CURVE_P384, .name = "P-384", .nid = NID_secp384r1, .bits = 384},
    {.id = CURVE_P521, .name = "P-521", .nid = NID_secp521r1, .bits = 521},
};

static bool read_numbers(struct curve *curve, const EC_GROUP *group)
{
    BIGNUM *p = BN_new();
    BIGNUM *a = BN_new();
    BIGNUM *b = BN_new();
    bool ok = p != NULL && a != NULL && b != NULL && EC_GROUP_get_curve(group, p, a, b, NULL) &&
              modulus_init_var(&curve->order, EC_GROUP_get0_order(group)) &&
              modulus_init_var(&curve->prime, p) &&
              limbs_of_bignum(curve->a, curve->prime.limbs, a) &&
              limbs_of_bignum(curve->b, curve->prime.limbs, b);
    BN_free(p);
    BN_free(a);
    BN_free(b);
    if (!ok)
        return false;
    modular_from_montgomery(&curve->prime, curve->one, curve->prime.r_squared);
    modular_to_montgomery(&curve->prime, curve->a, curve->a);
    modular_to_montgomery(&curve->prime, curve->b, curve->b);
    return true;
}

static struct curve *curve_new(const struct curve *outline)
{
    struct curve *curve = malloc(sizeof(*curve));
    if (curve == NULL)
        return NULL;
    *curve = *outline;
    EC_GROUP *group = EC_GROUP_new_by_curve_name_ex(crypto_context(), NULL, curve->nid);
    if (group == NULL || !read_numbers(curve, group)) {
        EC_GROUP_free(group);
        free(curve);
        return NULL;
    }
    curve->len = (curve->bits + 7) / 8;
    curve->point_len = 1 + 2 * curve->len;
    curve->limbs = curve->order.limbs;
    curve->group = group;
    return curve;
}

/*
 * A curve is set up on first use, since some hosts start a process for every connection. There is
 * no lock, because a child could inherit it held. Of threads that race, the first one's copy stays.
 */
const struct curve *curve_of(enum curve_id id)
{
    static struct curve *_Atomic made[COUNT_OF(curves)];
    if (id < CURVE_P256 || id > CURVE_P521)
        return NULL;
    struct curve *first = atomic_load(&made[id - CURVE_P256]);
    struct curve *own = first == NULL ? curve_new(&curves[id - CURVE_P256]) : NULL;
    if (own == NULL)
        return first;
    if (atomic_compare_exchange_strong(&made[id - CURVE_P256], &first, own))
        return own;
    EC_GROUP_free(own->group);
    free(own);
    return first;
}

const struct curve *curve_by_name(const char *name)
{
    static const char *const sec_names[] = {"secp256r1", "secp384r1", "secp521r1"};
    for (size_t i = 0; i < COUNT_OF(curves); i++) {
        if (strcasecmp(name, curves[i].name) == 0 || strcasecmp(name, sec_names[i]) == 0 ||
            strcasecmp(name, OBJ_nid2sn(curves[i].nid)) == 0)
            return curve_of(curves[i].id);
    }
    return NULL;
}
