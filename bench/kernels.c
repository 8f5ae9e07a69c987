/*
 * Usage: bench-kernels BITS SECONDS [WAY]
 *
 * The ways to raise a number to a T-RSA share take turns, and must agree. It prints, as JSON, each
 * one's median CPU time for one result, in seconds.
 */
#include "crypto/context.h"
#include "crypto/modexp/modexp.h"
#include "crypto/rsa/partial.h"
#include "crypto/rsa/t_rsa.h"
#include "load/timing.h"
#include "seed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct problem {
    struct rsa_key *key;
    struct buffer base;
    struct buffer share;
};

/* Each appends one answer, and returns how many it computed. */
static unsigned with_openssl(const struct problem *problem, struct buffer *answer)
{
    const struct rsa_key *key = problem->key;
    BN_CTX *scratch = scratch_open();
    BIGNUM *x = scratch != NULL ? rsa_residue_var(key, buffer_span(&problem->base), scratch) : NULL;
    BIGNUM *share = BN_bin2bn(problem->share.data, (int)problem->share.len, NULL);
    REQUIRE(x != NULL && share != NULL &&
                BN_mod_exp_mont_consttime(x, x, share, key->n, scratch, key->montgomery) &&
                put_residue(answer, key, x),
            "OpenSSL cannot compute a power");
    BN_free(share);
    scratch_close(scratch);
    return 1;
}

static unsigned with_kernel(enum modexp_kernel kernel, const struct problem *problem,
                            struct buffer *answer)
{
    struct power powers[MODEXP_LANES_MAX];
    unsigned count = modexp_lanes(kernel);
    for (unsigned i = 0; i < count; i++)
        powers[i] = (struct power){.modulus = &problem->key->modulus,
                                   .base = buffer_span(&problem->base),
                                   .exponent = buffer_span(&problem->share)};
    modexp_raise(kernel, powers, count);
    put_fixed_int(answer, &powers[0].result, problem->key->len);
    return count;
}

/* Providers ask for the short form. The first answer is in the long one, to compare with OpenSSL.
 */
static unsigned as_a_node(const struct problem *problem, struct buffer *answer)
{
    struct partial partials[MODEXP_LANES_MAX];
    struct buffer others = {0};
    for (unsigned i = 0; i < MODEXP_LANES_MAX; i++)
        partials[i] =
            (struct partial){problem->key, buffer_span(&problem->share),
                             buffer_span(&problem->base), i == 0 ? answer : &others, i > 0};
    rsa_raise_all(partials, MODEXP_LANES_MAX);
    buffer_free(&others);
    return MODEXP_LANES_MAX;
}

static struct way {
    const char *name;
    enum modexp_kernel kernel;
    unsigned (*raise)(const struct problem *, struct buffer *); /* for MODEXP_NONE */
    struct samples times;
} ways[] = {
    {"openssl", MODEXP_NONE, with_openssl, {0}}, {"single", MODEXP_AVX2, NULL, {0}},
    {"single-512", MODEXP_AVX512, NULL, {0}},    {"ifma", MODEXP_AVX512_IFMA, NULL, {0}},
    {"lanes", MODEXP_AVX2_X4, NULL, {0}},        {"ifma-lanes", MODEXP_AVX512_IFMA_X8, NULL, {0}},
    {"node", MODEXP_NONE, as_a_node, {0}},
};

/* Odd, and exactly that long. */
static void put_random(struct buffer *out, size_t bits)
{
    uint8_t bytes[2 * RSA_MAX_BYTES];
    BIGNUM *number = BN_new();
    seed_openssl(true);
    REQUIRE(number != NULL && BN_rand(number, (int)bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ODD),
            "cannot draw a number");
    seed_openssl(false);
    put_span(out, (struct span){bytes, (size_t)BN_bn2bin(number, bytes)});
    BN_free(number);
}

/* No time depends on the modulus's factors, so any odd number serves. */
static void pose(struct problem *problem, size_t bits)
{
    static const uint8_t e[] = {1, 0, 1};
    struct buffer n = {0};
    REQUIRE(bits >= RSA_MIN_BITS && bits <= RSA_MAX_BITS && bits % 64 == 0,
            "BITS must be a multiple of 64, from 2048 to 8192");
    put_random(&n, bits);
    problem->key = rsa_key_new(buffer_span(&n), SPAN_OF(e));
    REQUIRE(problem->key != NULL, "cannot make a key");
    put_random(&problem->base, bits - 1);
    put_random(&problem->share, t_rsa_share_bits(problem->key));
    buffer_free(&n);
}

static double time_one(const struct way *way, const struct problem *problem,
                       const struct buffer *expected)
{
    struct buffer answer = {0};
    double started = thread_seconds();
    unsigned count = way->kernel != MODEXP_NONE ? with_kernel(way->kernel, problem, &answer)
                                                : way->raise(problem, &answer);
    double time = (thread_seconds() - started) / count;
    REQUIRE(answer.len == expected->len && memcmp(answer.data, expected->data, answer.len) == 0,
            "a kernel disagrees with OpenSSL");
    buffer_free(&answer);
    return time;
}

static void compare(const struct problem *problem, double seconds, const char *only)
{
    struct buffer expected = {0};
    (void)with_openssl(problem, &expected);
    double ends = wall_seconds() + seconds;
    do {
        for (struct way *way = ways; way < ways + COUNT_OF(ways); way++) {
            if ((only == NULL || strcmp(only, way->name) == 0) &&
                way->kernel >= modexp_first_kernel(problem->key->width))
                samples_add(&way->times, time_one(way, problem, &expected));
        }
    } while (wall_seconds() < ends);
    buffer_free(&expected);
}

int main(int argc, char **argv)
{
    struct error err;
    struct problem problem = {0};
    REQUIRE(argc == 3 || argc == 4,
            "usage: BITS SECONDS [openssl|single|single-512|ifma|lanes|ifma-lanes|node]");
    REQUIRE(crypto_init(&err), err.text);
    pose(&problem, (size_t)parse_number(argv[1]));
    compare(&problem, parse_number(argv[2]), argv[3]);
    printf("{\"bits\": %zu", problem.key->bits);
    for (struct way *way = ways; way < ways + COUNT_OF(ways); way++) {
        if (way->times.count > 0)
            printf(", \"%s\": %.9f", way->name, samples_quantile(&way->times, 0.5));
        samples_free(&way->times);
    }
    puts("}");
    buffer_free(&problem.base);
    buffer_free(&problem.share);
    rsa_key_free(problem.key);
    return EXIT_SUCCESS;
}
