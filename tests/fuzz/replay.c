/* The driver for any compiler. It runs the seeds, a few mutants of them, and the files named. */
#include "fuzz.h"

#include "config/file.h"
#include "crypto/context.h"

#include <stdlib.h>

#define SEEDS_MAX 128
#define MUTANTS 64

static struct buffer seeds[SEEDS_MAX];
static unsigned seed_count;

void fuzz_seed(struct buffer *input)
{
    if (seed_count == SEEDS_MAX)
        abort();
    seeds[seed_count++] = *input;
    *input = (struct buffer){0};
}

static bool run_mutant(unsigned number)
{
    struct buffer input = {0};
    put_span(&input, buffer_span(&seeds[number % seed_count]));
    (void)fprintf(stderr, "mutant with seed %u\n", number);
    rng_seed(number);
    rng_garble(&input);
    bool accepted = fuzz_one(buffer_span(&input));
    buffer_free(&input);
    return accepted;
}

static void run_file(const char *path)
{
    struct error err;
    struct buffer input = {0};
    sim_require(file_read(path, &input, &err), &err);
    printf("%s is %s\n", path, fuzz_one(buffer_span(&input)) ? "accepted" : "refused");
    buffer_free(&input);
}

int main(int argc, char **argv)
{
    struct error err;
    sim_require(crypto_init(&err), &err);
    for (int i = 1; i < argc; i++)
        run_file(argv[i]);

    unsigned accepted = 0;
    unsigned refused = 0;
    fuzz_make_seeds();
    for (unsigned i = 0; i < seed_count; i++)
        accepted += fuzz_one(buffer_span(&seeds[i]));
    for (unsigned i = 0; seed_count > 0 && i < MUTANTS; i++)
        refused += !run_mutant(i);
    printf("%u of %u seeds are accepted, and %u of %u mutants refused\n", accepted, seed_count,
           refused, MUTANTS);
    /* Otherwise the target stops at the first check, or its input reaches nothing. */
    return accepted > seed_count / 2 && refused > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
