#include "hermes/crypto/rsa_secret.h"

#include "hermes/base/heap.h"
#include "hermes/crypto/context.h"

bool rsa_power_of_share(const struct rsa_key *key, BIGNUM *result, const BIGNUM *base,
                        struct span share, BN_CTX *scratch)
{
    bool was_lent = heap_lend_to_openssl(true);
    BIGNUM *exponent = BN_bin2bn(share.data, (int)share.len, NULL);
    if (exponent != NULL)
        BN_set_flags(exponent, BN_FLG_CONSTTIME);
    bool ok = exponent != NULL &&
              BN_mod_exp_mont_consttime(result, base, exponent, key->n, scratch, key->montgomery);
    BN_clear_free(exponent);
    (void)heap_lend_to_openssl(was_lent);
    return ok;
}

/* 1 and n - 1 are their own roots, so no honest combiner asks for them. */
static bool is_trivial(const struct rsa_key *key, const BIGNUM *x, BIGNUM *spare)
{
    return BN_is_one(x) || !BN_sub(spare, key->n, x) || BN_is_one(spare);
}

bool rsa_partial(const struct rsa_key *key, struct span share, struct span x, struct buffer *answer,
                 struct error *err)
{
    BN_CTX *scratch = scratch_open();
    BIGNUM *power = scratch != NULL ? BN_CTX_get(scratch) : NULL;
    BIGNUM *base = power != NULL ? rsa_residue(key, x, scratch) : NULL;
    bool ok = false;
    if (power == NULL)
        ok = FAIL_MEMORY(err);
    else if (base == NULL || is_trivial(key, base, power))
        ok = FAIL(err, ERROR_ARGUMENT, "the value is not between 1 and n - 1");
    else
        ok = (rsa_power_of_share(key, power, base, share, scratch) &&
              put_residue(answer, key, power)) ||
             FAIL_OPENSSL(err, "compute a power");
    scratch_close(scratch);
    return ok;
}
