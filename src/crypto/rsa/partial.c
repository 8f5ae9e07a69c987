#include "crypto/rsa/partial.h"

#include "base/secret/heap.h"
#include "crypto/ct_mask.h"
#include "crypto/modexp/modexp.h"
#include "crypto/modexp/race.h"

static void raise_with_openssl(const struct partial *partial)
{
    const struct rsa_key *key = partial->key;
    bool was_lent = heap_lend_to_openssl(true);
    BN_CTX *scratch = scratch_open();
    BIGNUM *base = scratch != NULL ? rsa_residue(key, partial->x, scratch) : NULL;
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
}

static void raise_with_kernel(enum runner runner, const struct partial *partials, unsigned count)
{
    struct fixed_int moduli[KERNEL_LANES];
    struct power powers[KERNEL_LANES];

    bool ok = true;
    for (unsigned i = 0; i < count; i++) {
        const struct partial *partial = &partials[i];
        ok = rsa_to_wide(partial->key, partial->key->n, partial->key->width, &moduli[i]) && ok;
        powers[i] =
            (struct power){.modulus = &moduli[i], .base = partial->x, .exponent = partial->share};
    }
    if (ok && runner == RUNNER_LANES)
        kernel_lanes(powers, count);
    else if (ok && runner == RUNNER_IFMA)
        kernel_ifma(powers);
    else if (ok && runner == RUNNER_SINGLE_512)
        kernel_single_512(powers);
    else if (ok)
        kernel_single(powers);
    for (unsigned i = 0; i < count; i++) {
        DECLASSIFY(&powers[i].result, sizeof(powers[i].result));
        put_wide(partials[i].answer, &powers[i].result, partials[i].key->len);
    }
}

/* Moves up to four of the first one's width to the front, and says how many. */
static unsigned group_by_width(struct partial *partials, size_t count)
{
    unsigned grouped = 1;
    for (size_t i = 1; i < count && grouped < KERNEL_LANES; i++) {
        if (partials[i].key->width != partials[0].key->width)
            continue;
        struct partial other = partials[grouped];
        partials[grouped++] = partials[i];
        if (i >= grouped)
            partials[i] = other;
    }
    return grouped;
}

void rsa_raise_all(struct partial *partials, size_t count)
{
    for (size_t done = 0; done < count;) {
        size_t width = partials[done].key->width;
        unsigned taken = group_by_width(partials + done, count - done);
        enum runner runner = race_choose(width, taken);
        uint64_t started = race_clock();
        if (runner != RUNNER_LANES)
            taken = 1;
        if (runner == RUNNER_OPENSSL)
            raise_with_openssl(&partials[done]);
        else
            raise_with_kernel(runner, partials + done, taken);
        if (!partials[done].answer->failed)
            race_note(width, runner, race_clock() - started);
        done += taken;
    }
    if (count > 0)
        wipe_stack();
}
