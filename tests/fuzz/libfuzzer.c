/* The driver for libFuzzer. It first writes the seeds to the folder $HERMES_FUZZ_SEEDS, if set. */
#include "fuzz.h"

#include "crypto/context.h"

#include <limits.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

static const char *folder;

void fuzz_seed(struct buffer *input)
{
    static unsigned count;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s/seed-%u", folder, count++);
    FILE *file = fopen(path, "wbe");
    if (file == NULL || fwrite(input->data, 1, input->len, file) != input->len ||
        fclose(file) != 0) {
        perror(path);
        abort();
    }
    buffer_free(input);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
    struct error err;
    (void)argc;
    (void)argv;
    sim_require(crypto_init(&err), &err);
    folder = getenv("HERMES_FUZZ_SEEDS");
    if (folder != NULL)
        fuzz_make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    (void)fuzz_one((struct span){data, len});
    return 0;
}
