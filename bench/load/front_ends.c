/* One caller signs through OpenSSL and through PKCS#11 modules, in short turns, so that a drift in
 * the machine's speed touches all alike. It prints their median latencies as a JSON array. */
#include "signer.h"
#include "timing.h"
#include "token.h"

#include <stdio.h>
#include <stdlib.h>

static const char USAGE[] = "usage: SECONDS KEY_FILE PIN MODULE...";

#define TURN_SECONDS 0.05

struct front_end {
    bool (*sign)(void *state);
    void *state;
    struct samples latencies;
};

static void take_turn(struct front_end *it)
{
    double ends = wall_seconds() + TURN_SECONDS;
    double ended = 0;
    while (ended < ends) {
        double began = wall_seconds();
        REQUIRE(it->sign(it->state), "cannot sign");
        ended = wall_seconds();
        samples_add(&it->latencies, ended - began);
    }
}

static void measure(struct front_end *all, int count, double seconds)
{
    for (int i = 0; i < count; i++)
        all[i].latencies.count = 0;
    double ends = wall_seconds() + seconds;
    do {
        for (int i = 0; i < count; i++)
            take_turn(&all[i]);
    } while (wall_seconds() < ends);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 4, USAGE);
    double seconds = parse_number(argv[1]);
    EVP_PKEY *key = key_load(argv[2]);
    int count = argc - 3;
    struct front_end *all = calloc((size_t)count, sizeof(*all));
    REQUIRE(all != NULL, "out of memory");
    all[0] = (struct front_end){.sign = signer_sign, .state = signer_new(key)};
    for (int i = 1; i < count; i++)
        all[i] = (struct front_end){.sign = token_sign, .state = token_open(argv[3 + i], argv[3])};

    measure(all, count, seconds / 5); /* opens the links and fills the stocks */
    measure(all, count, seconds);

    for (int i = 0; i < count; i++) {
        REQUIRE(i == 0 ? signer_was_right(all[i].state, key) : token_was_right(all[i].state),
                "a signature does not verify");
        printf("%s%.9f", i == 0 ? "[" : ", ", samples_quantile(&all[i].latencies, 0.5));
        samples_free(&all[i].latencies);
    }
    puts("]");
    for (int i = 1; i < count; i++)
        token_close(all[i].state);
    signer_free(all[0].state);
    EVP_PKEY_free(key);
    free(all);
    return EXIT_SUCCESS;
}
