#include "crypto/rsa/partial.h"

#include "base/secret/heap.h"
#include "crypto/ct_mask.h"
#include "crypto/rsa/short_form.h"

/*
 * OpenSSL's time would show the length of alpha s - beta, whose top byte may be zero. So it raises
 * x to the share, and that result, which is public, is converted.
 */
static bool shorten_var(const struct rsa_key *key, struct span x, struct buffer *answer)
{
    struct bezout form;
    size_t start = answer->len - key->len;
    BN_CTX *scratch = scratch_open();
    BIGNUM *inverse = scratch != NULL ? rsa_residue_var(key, x, scratch) : NULL;
    BIGNUM *power = inverse != NULL ? BN_CTX_get(scratch) : NULL;
    bool ok = power != NULL && BN_bin2bn(answer->data + start, (int)key->len, power) != NULL &&
              short_form_of_var(key, &form) && rsa_invert_var(key, inverse, inverse) &&
              shorten_answer_var(key, &form, inverse, power, scratch) &&
              BN_bn2binpad(power, answer->data + start, (int)key->len) >= 0;
    scratch_close(scratch);
    return ok;
}

static void raise_with_openssl(const struct partial *partial)
{
    const struct rsa_key *key = partial->key;
    bool was_lent = heap_lend_to_openssl(true);
    BN_CTX *scratch = scratch_open();
    BIGNUM *base = scratch != NULL ? rsa_residue_var(key, partial->x, scratch) : NULL;
    BIGNUM *exponent =
        base != NULL ? BN_bin2bn(partial->share.data, (int)partial->share.len, NULL) : NULL;
    if (exponent != NULL)
        BN_set_flags(exponent, BN_FLG_CONSTTIME);
    partial->answer->failed |=
        exponent == NULL ||
        !BN_mod_exp_mont_consttime(base, base, exponent, key->n, scratch, key->montgomery) ||
        !put_residue(partial->answer, key, base);
    if (!partial->answer->failed)
        DECLASSIFY(partial->answer->data, partial->answer->len);
    BN_clear_free(exponent);
    scratch_close(scratch);
    (void)heap_lend_to_openssl(was_lent);
    if (partial->is_short && !partial->answer->failed)
        partial->answer->failed = !shorten_var(key, partial->x, partial->answer);
}

/* If there is none, the answer fails. */
static struct span exponent_of(const struct partial *partial, struct buffer *room)
{
    struct bezout form;
    if (!partial->is_short)
        return partial->share;
    if (short_form_of_var(partial->key, &form))
        put_short_exponent(room, &form, partial->share);
    partial->answer->failed |= room->failed || room->len == 0;
    return buffer_span(room);
}

static void raise_with_kernel(enum modexp_kernel kernel, const struct partial *partials,
                              unsigned count)
{
    struct power powers[MODEXP_LANES_MAX];
    struct buffer exponents[MODEXP_LANES_MAX] = {0};
    for (unsigned i = 0; i < count; i++)
        powers[i] = (struct power){.modulus = &partials[i].key->modulus,
                                   .base = partials[i].x,
                                   .exponent = exponent_of(&partials[i], &exponents[i])};
    modexp_raise(kernel, powers, count);
    for (unsigned i = 0; i < count; i++) {
        DECLASSIFY(&powers[i].result, sizeof(powers[i].result));
        put_fixed_int(partials[i].answer, &powers[i].result, partials[i].key->len);
        buffer_free(&exponents[i]);
    }
}

/* Moves up to eight partials of the same width as the first to the front. Returns how many. */
static unsigned group_by_width(struct partial *partials, size_t count)
{
    unsigned grouped = 1;
    for (size_t i = 1; i < count && grouped < MODEXP_LANES_MAX; i++) {
        if (partials[i].key->width != partials[0].key->width)
            continue;
        struct partial other = partials[grouped];
        partials[grouped++] = partials[i];
        if (i >= grouped)
            partials[i] = other;
    }
    return grouped;
}

struct batch_size rsa_batch_size(void)
{
    for (unsigned count = 2; count <= MODEXP_LANES_MAX; count++) {
        unsigned lanes = modexp_lanes(modexp_choose(RSA_MIN_BITS, count));
        if (lanes > 1)
            return (struct batch_size){count, lanes};
    }
    return (struct batch_size){0, 0};
}

void rsa_raise_all(struct partial *partials, size_t count)
{
    for (size_t done = 0; done < count;) {
        unsigned waiting = group_by_width(partials + done, count - done);
        enum modexp_kernel kernel = modexp_choose(partials[done].key->width, waiting);
        unsigned taken = waiting < modexp_lanes(kernel) ? waiting : modexp_lanes(kernel);
        if (kernel == MODEXP_NONE)
            raise_with_openssl(&partials[done]);
        else
            raise_with_kernel(kernel, partials + done, taken);
        done += taken;
    }
    if (count > 0)
        wipe_stack();
}
