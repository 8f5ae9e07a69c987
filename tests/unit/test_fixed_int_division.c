#include "support/unit.h"

#include "crypto/fixed_int.h"

#define WIDTH 512
#define SEED 11

static struct fixed_int fixed_int_of(const mpz_t value)
{
    struct fixed_int x;
    fixed_int_init(&x, WIDTH);
    (void)mpz_export(x.limb, NULL, -1, sizeof(mp_limb_t), 0, 0, value);
    return x;
}

static void assert_agrees_with_gmp(const mpz_t a, const mpz_t b)
{
    mpz_t result;
    mpz_init(result);
    const struct fixed_int other = fixed_int_of(b);
    struct fixed_int x = fixed_int_of(a);
    fixed_int_remainder(&x, &other);
    mpz_mod(result, a, b);
    struct fixed_int expected = fixed_int_of(result);
    assert_memory_equal(x.limb, expected.limb, WIDTH / 8);

    mpz_lcm(result, a, b);
    if (mpz_sizeinbase(result, 2) <= WIDTH) {
        x = fixed_int_of(a);
        fixed_int_lcm(&x, &other);
        expected = fixed_int_of(result);
        assert_memory_equal(x.limb, expected.limb, WIDTH / 8);
    }
    mpz_clear(result);
}

/* Long runs of ones and zeros, with a common factor, at every length up to the widest allowed. */
TEST(remainders_and_multiples_agree_with_gmp)
{
    gmp_randstate_t dice;
    mpz_t a;
    mpz_t b;
    mpz_t common;
    print_message("seed %d\n", SEED);
    gmp_randinit_default(dice);
    gmp_randseed_ui(dice, SEED);
    mpz_inits(a, b, common, NULL);
    for (unsigned round = 0; round < 2000; round++) {
        unsigned long shared = 1 + round % (WIDTH - 2);
        mpz_rrandomb(common, dice, shared);
        mpz_rrandomb(a, dice, 1 + gmp_urandomm_ui(dice, WIDTH - 1 - shared));
        mpz_rrandomb(b, dice, 1 + gmp_urandomm_ui(dice, WIDTH - 1 - shared));
        mpz_mul(a, a, common);
        mpz_mul(b, b, common);
        assert_agrees_with_gmp(a, b);
    }
    mpz_clears(a, b, common, NULL);
    gmp_randclear(dice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(remainders_and_multiples_agree_with_gmp)};
    return RUN_TESTS(tests);
}
