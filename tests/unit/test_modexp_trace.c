/* Single steps show that the AVX-512 kernels, which valgrind cannot run, branch on no value. */
#include "support/unit.h"

#include "crypto/modexp/ladder.h"
#include "crypto/random.h"

#include <signal.h>
#include <ucontext.h>
#include <x86intrin.h>

#define TRAP_FLAG 0x100
#define WIDTH 2048

static volatile uint64_t path;
static volatile size_t steps;

static void note_step(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    path = path * 0x100000001b3 + (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    steps++;
}

/* A hash of the address of every instruction that runs. */
__attribute__((noinline)) static uint64_t trace(void (*kernel)(struct power *), struct power *power)
{
    const struct sigaction action = {.sa_sigaction = note_step, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
    path = steps = 0;
    __writeeflags(__readeflags() | TRAP_FLAG);
    kernel(power);
    __writeeflags(__readeflags() & ~(unsigned long long)TRAP_FLAG);
    return path;
}

/* With other bases and exponents, every digit of every product differs. */
static bool takes_one_path(void (*kernel)(struct power *))
{
    uint8_t bytes[WIDTH / 8];
    struct fixed_int modulus;
    uint64_t paths[2];
    memset(bytes, 0xc5, sizeof(bytes));
    fixed_int_from_bytes(&modulus, WIDTH, SPAN_OF(bytes));
    memset(bytes, 0, sizeof(bytes));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const uint8_t exponent[] = {i == 0 ? 0 : 0xb7};
        struct power power = {
            .modulus = &modulus, .base = SPAN_OF(bytes), .exponent = SPAN_OF(exponent)};
        kernel(&power); /* the first call of a process also fills in GMP's table of functions */
        paths[i] = trace(kernel, &power);
        assert_true(random_bytes(bytes, sizeof(bytes)));
    }
    return paths[0] == paths[1];
}

TEST(the_ifma_kernel_takes_one_path)
{
    if (modexp_first_kernel(WIDTH) > MODEXP_AVX512_IFMA)
        skip();
    assert_true(takes_one_path(modexp_avx512_ifma));
    assert_true(steps > 50000);
}

/* Every lane runs the same instructions, so two show as much as eight in fewer steps. */
static void in_two_lanes(struct power *power)
{
    struct power pair[] = {*power, *power};
    modexp_avx512_ifma_x8(pair, COUNT_OF(pair));
}

TEST(the_ifma_kernel_with_eight_lanes_takes_one_path)
{
    if (modexp_first_kernel(WIDTH) > MODEXP_AVX512_IFMA)
        skip();
    assert_true(takes_one_path(in_two_lanes));
    assert_true(steps > 100000);
}

TEST(the_avx512_kernel_takes_one_path)
{
    if (modexp_first_kernel(WIDTH) > MODEXP_AVX512)
        skip();
    assert_true(takes_one_path(modexp_avx512));
    assert_true(steps > 100000);
}

static void skip_a_zero(struct power *power)
{
    if (power->exponent.data[0] != 0)
        wipe(power->result.limb, sizeof(mp_limb_t));
}

TEST(a_branch_on_the_exponent_is_caught)
{
    assert_false(takes_one_path(skip_a_zero));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ifma_kernel_takes_one_path),
        cmocka_unit_test(the_ifma_kernel_with_eight_lanes_takes_one_path),
        cmocka_unit_test(the_avx512_kernel_takes_one_path),
        cmocka_unit_test(a_branch_on_the_exponent_is_caught),
    };
    return RUN_TESTS(tests);
}
