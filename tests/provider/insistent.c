/*
 * Usage: provider-insistent KEY_FILE PROCESSES MILLISECONDS same|fresh
 *
 * Each process signs without pause, the same message or always a fresh one, and then prints how
 * many signatures it got and how many were refused.
 */
#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long milliseconds(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool sign_numbers(const long numbers[static 2])
{
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    struct bytes signature = {.len = sizeof(signature.data)};
    const char *digest = EVP_PKEY_is_a(hermes, "ED25519") ? NULL : "SHA256";
    bool ok = EVP_DigestSignInit_ex(signer, NULL, digest, NULL, NULL, hermes, NULL) == 1 &&
              EVP_DigestSign(signer, signature.data, &signature.len, (const uint8_t *)numbers,
                             2 * sizeof(*numbers)) == 1;
    EVP_MD_CTX_free(signer);
    ERR_clear_error();
    return ok;
}

static bool insist(long process, long until, bool fresh)
{
    long made = 0;
    long tries = 0;
    for (; milliseconds() < until; tries++)
        made += sign_numbers((long[]){fresh ? process : 0, fresh ? tries : 0});
    return dprintf(STDOUT_FILENO, "%ld %ld\n", made, tries - made) > 0;
}

int main(int argc, char **argv)
{
    if (argc != 5 || (hermes = load_key(argv[1], NULL)) == NULL)
        return 1;
    long until = milliseconds() + strtol(argv[3], NULL, 10);
    bool ok = true;
    for (long process = strtol(argv[2], NULL, 10); ok && process > 0; process--) {
        pid_t child = fork();
        if (child == 0)
            _exit(insist(process, until, strcmp(argv[4], "fresh") == 0) ? 0 : 1);
        ok = child > 0;
    }
    for (int status = 0; wait(&status) > 0;)
        ok = ok && status == 0;
    EVP_PKEY_free(hermes);
    return ok ? 0 : 1;
}
