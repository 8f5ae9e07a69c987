#include "crypto/rsa/key.h"

#include "base/node_set.h"
#include "crypto/context.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

BN_CTX *scratch_open(void)
{
    BN_CTX *scratch = BN_CTX_new_ex(crypto_context());
    if (scratch != NULL)
        BN_CTX_start(scratch);
    return scratch;
}

/* BN_CTX_free wipes every number that the context handed out. */
void scratch_close(BN_CTX *scratch)
{
    BN_CTX_end(scratch);
    BN_CTX_free(scratch);
}

/* g = H^2 mod n, where H is N + 128 bits of SHAKE256 over n and e. */
static bool derive_base(struct rsa_key *key, struct span n, struct span e, BN_CTX *scratch)
{
    uint8_t hash[RSA_MAX_BYTES + 16];
    size_t len = key->width / 8 + 16;
    struct buffer input = {0};
    put_text(&input, "hermes commitment base 1");
    put_blob(&input, n);
    put_blob(&input, e);

    EVP_MD *shake = EVP_MD_fetch(crypto_context(), "SHAKE256", NULL);
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    bool ok =
        !input.failed && shake != NULL && state != NULL && EVP_DigestInit_ex2(state, shake, NULL) &&
        EVP_DigestUpdate(state, input.data, input.len) && EVP_DigestFinalXOF(state, hash, len) &&
        BN_bin2bn(hash, (int)len, key->g) != NULL && BN_mod_sqr(key->g, key->g, key->n, scratch);
    EVP_MD_CTX_free(state);
    EVP_MD_free(shake);
    buffer_free(&input);
    return ok;
}

static bool is_minimal_and_odd(struct span number)
{
    return number.len > 0 && number.len <= RSA_MAX_BYTES && number.data[0] != 0 &&
           (number.data[number.len - 1] & 1) != 0;
}

struct rsa_key *rsa_key_new(struct span n, struct span e)
{
    if (!is_minimal_and_odd(n) || !is_minimal_and_odd(e))
        return NULL;
    struct rsa_key *key = calloc(1, sizeof(*key));
    if (key == NULL)
        return NULL;
    key->n = BN_bin2bn(n.data, (int)n.len, NULL);
    key->e = BN_bin2bn(e.data, (int)e.len, NULL);
    key->g = BN_new();
    key->montgomery = BN_MONT_CTX_new();
    key->len = n.len;
    key->width = (n.len + 7) / 8 * 64;
    key->teeth = calloc(1, COMB_TEETH_SIZE(key->len));
    fixed_int_from_bytes(&key->modulus, key->width, n);

    BN_CTX *scratch = scratch_open();
    bool ok = scratch != NULL && key->n != NULL && key->e != NULL && key->g != NULL &&
              key->teeth != NULL && key->montgomery != NULL && !BN_is_one(key->e) &&
              BN_cmp(key->e, key->n) < 0 && BN_MONT_CTX_set(key->montgomery, key->n, scratch) &&
              derive_base(key, n, e, scratch);
    scratch_close(scratch);
    if (!ok) {
        rsa_key_free(key);
        return NULL;
    }
    key->bits = (size_t)BN_num_bits(key->n);
    return key;
}

void rsa_key_free(struct rsa_key *key)
{
    if (key == NULL)
        return;
    BN_free(key->n);
    BN_free(key->e);
    BN_free(key->g);
    BN_MONT_CTX_free(key->montgomery);
    free(key->teeth);
    free(key);
}

BIGNUM *rsa_residue_var(const struct rsa_key *key, struct span bytes, BN_CTX *scratch)
{
    BIGNUM *value = BN_CTX_get(scratch);
    bool ok = value != NULL && bytes.len == key->len &&
              BN_bin2bn(bytes.data, (int)bytes.len, value) != NULL && !BN_is_zero(value) &&
              BN_cmp(value, key->n) < 0;
    return ok ? value : NULL;
}

bool put_residue(struct buffer *out, const struct rsa_key *key, const BIGNUM *value)
{
    uint8_t *bytes = buffer_extend(out, key->len);
    return bytes != NULL && BN_bn2binpad(value, bytes, (int)key->len) >= 0;
}

bool rsa_to_fixed_int(const struct rsa_key *key, const BIGNUM *value, size_t width,
                      struct fixed_int *out)
{
    uint8_t bytes[RSA_MAX_BYTES];
    bool ok = BN_bn2binpad(value, bytes, (int)key->len) >= 0;
    if (ok)
        fixed_int_from_bytes(out, width, (struct span){bytes, key->len});
    wipe(bytes, sizeof(bytes));
    return ok;
}

/* Two Montgomery products are several times faster than BN_mod_mul's division. */
bool rsa_multiply_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *a, const BIGNUM *b,
                      BN_CTX *scratch)
{
    return BN_mod_mul_montgomery(result, a, b, key->montgomery, scratch) &&
           BN_to_montgomery(result, result, key->montgomery, scratch);
}

bool rsa_power_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *base,
                   const BIGNUM *exponent, BN_CTX *scratch)
{
    if (BN_is_one(exponent) || BN_is_one(base))
        return BN_copy(result, base) != NULL;
    return BN_mod_exp_mont(result, base, exponent, key->n, scratch, key->montgomery);
}

bool rsa_power_small_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *base,
                         uint64_t exponent, BN_CTX *scratch)
{
    BN_CTX_start(scratch);
    BIGNUM *number = BN_CTX_get(scratch);
    bool ok = number != NULL && BN_set_word(number, exponent) &&
              rsa_power_var(key, result, base, number, scratch);
    BN_CTX_end(scratch);
    return ok;
}

/* The one with the lowest odd exponent, or NULL. */
static struct small_power *lowest_odd(struct small_power *powers, size_t count)
{
    struct small_power *lowest = NULL;
    for (size_t i = 0; i < count; i++) {
        if (powers[i].exponent % 2 == 1 &&
            (lowest == NULL || powers[i].exponent < lowest->exponent))
            lowest = &powers[i];
    }
    return lowest;
}

static bool convert_bases_var(const struct rsa_key *key, struct small_power *powers, size_t count,
                              BN_CTX *scratch)
{
    for (size_t i = 0; i < count; i++) {
        if (powers[i].exponent == 0)
            continue;
        BIGNUM *base = BN_CTX_get(scratch);
        if (base == NULL || !BN_to_montgomery(base, powers[i].base, key->montgomery, scratch))
            return false;
        powers[i].base = base;
    }
    return true;
}

/* In Montgomery form. `*product` starts as NULL, which stands for 1, and may end as `room`. */
static bool square_and_multiply_var(const struct rsa_key *key, const struct small_power *powers,
                                    size_t count, const BIGNUM **product, BIGNUM *room,
                                    BN_CTX *scratch)
{
    for (uint32_t bit = UINT32_C(1) << 31; bit != 0; bit >>= 1) {
        if (*product != NULL) {
            if (!BN_mod_mul_montgomery(room, *product, *product, key->montgomery, scratch))
                return false;
            *product = room;
        }
        for (size_t i = 0; i < count; i++) {
            if ((powers[i].exponent & bit) == 0)
                continue;
            if (*product != NULL &&
                !BN_mod_mul_montgomery(room, *product, powers[i].base, key->montgomery, scratch))
                return false;
            *product = *product != NULL ? room : powers[i].base;
        }
    }
    return true;
}

/* One factor is kept plain for the last product, which then also leaves Montgomery form. */
bool rsa_small_product_var(const struct rsa_key *key, BIGNUM *result,
                           const struct small_power *powers, size_t count, BN_CTX *scratch)
{
    struct small_power rest[MAX_NODES];
    memcpy(rest, powers, count * sizeof(*powers));
    struct small_power *odd = lowest_odd(rest, count);
    const BIGNUM *last = odd != NULL ? odd->base : BN_value_one();
    if (odd != NULL)
        odd->exponent--;

    BN_CTX_start(scratch);
    const BIGNUM *product = NULL;
    BIGNUM *room = BN_CTX_get(scratch);
    bool ok = room != NULL && convert_bases_var(key, rest, count, scratch) &&
              square_and_multiply_var(key, rest, count, &product, room, scratch) &&
              (product != NULL
                   ? BN_mod_mul_montgomery(result, product, last, key->montgomery, scratch) == 1
                   : BN_copy(result, last) != NULL);
    BN_CTX_end(scratch);
    return ok;
}

static bool to_bignum(const struct rsa_key *key, const struct fixed_int *x, BIGNUM *result)
{
    struct buffer bytes = {0};
    put_fixed_int(&bytes, x, key->len);
    bool ok = !bytes.failed && BN_bin2bn(bytes.data, (int)bytes.len, result) != NULL;
    buffer_free(&bytes);
    return ok;
}

static bool product_with_kernel_var(const struct rsa_key *key, BIGNUM *result,
                                    const BIGNUM *const operands[static 4], size_t count)
{
    struct factor factors[2];
    struct fixed_int product;
    struct buffer bytes = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < 2 * count; i++)
        ok = put_residue(&bytes, key, operands[i]);
    struct reader in = reader_of(buffer_span(&bytes));
    for (size_t f = 0; ok && f < count; f++) {
        size_t zeros = key->len - (size_t)BN_num_bytes(operands[2 * f + 1]);
        factors[f].base = get_span(&in, key->len);
        (void)get_span(&in, zeros);
        factors[f].exponent = get_span(&in, key->len - zeros);
    }
    ok = ok && modexp_product_var(&key->modulus, factors, count, &product);
    buffer_free(&bytes);
    return ok && to_bignum(key, &product, result);
}

bool rsa_power_product_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *x,
                           const BIGNUM *a, const BIGNUM *y, const BIGNUM *b, BN_CTX *scratch)
{
    if (modexp_first_kernel(key->width) == MODEXP_AVX512_IFMA)
        return product_with_kernel_var(key, result, (const BIGNUM *[]){x, a, y, b},
                                       y != NULL ? 2 : 1);
    if (BN_num_bits(a) <= 32 && (y == NULL || BN_num_bits(b) <= 32)) {
        const struct small_power powers[] = {{x, (uint32_t)BN_get_word(a)},
                                             {y, y != NULL ? (uint32_t)BN_get_word(b) : 0}};
        return rsa_small_product_var(key, result, powers, COUNT_OF(powers), scratch);
    }
    if (y == NULL)
        return rsa_power_var(key, result, x, a, scratch);
    return BN_mod_exp2_mont(result, x, a, y, b, key->n, scratch, key->montgomery);
}

bool rsa_invert_var(const struct rsa_key *key, BIGNUM *result, const BIGNUM *value)
{
    struct fixed_int x;
    if (!rsa_to_fixed_int(key, value, key->width, &x))
        return false;
    (void)limbs_invert_var(x.limb, x.limb, key->modulus.limb, x.limbs);
    return to_bignum(key, &x, result);
}

enum combined rsa_check_root_var(const struct rsa_key *key, const BIGNUM *root, const BIGNUM *value,
                                 BN_CTX *scratch)
{
    enum combined verdict = COMBINED_NO_MEMORY;
    BN_CTX_start(scratch);
    BIGNUM *power = BN_CTX_get(scratch);
    if (power != NULL && rsa_power_product_var(key, power, root, key->e, NULL, NULL, scratch))
        verdict = BN_cmp(power, value) == 0 ? COMBINED_OK : COMBINED_WRONG;
    BN_CTX_end(scratch);
    return verdict;
}
