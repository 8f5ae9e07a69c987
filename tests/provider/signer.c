/*
 * Usage: provider-signer KEY_FILE CHILDREN THREADS COUNT
 *
 * Signs, so that it has links and a ticket to bequeath, and forks the children. In each process,
 * each thread then signs COUNT times. Every signature is printed as one line of hex.
 */
#include "host.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS_MAX 16
#define WARM_UP 2

/* One write for each line keeps the processes' lines apart. */
static void sign_and_print(long count)
{
    for (long n = 0; n < count; n++) {
        struct bytes signature;
        char line[2 * sizeof(signature.data) + 1];
        size_t len = 0;
        if (!sign_message(hermes, &signature) ||
            !OPENSSL_buf2hexstr_ex(line, sizeof(line), &len, signature.data, signature.len, 0)) {
            ERR_print_errors_fp(stderr);
            _exit(1);
        }
        line[len - 1] = '\n';
        if (write(STDOUT_FILENO, line, len) != (ssize_t)len)
            _exit(1);
    }
}

static void *run_thread(void *count)
{
    sign_and_print(*(long *)count);
    return NULL;
}

static bool run_threads(long threads, long count)
{
    pthread_t started[THREADS_MAX];
    long running = 0;
    while (running < threads && running < THREADS_MAX &&
           pthread_create(&started[running], NULL, run_thread, &count) == 0)
        running++;
    for (long n = 0; n < running; n++)
        (void)pthread_join(started[n], NULL);
    return running == threads;
}

int main(int argc, char **argv)
{
    if (argc != 5 || (hermes = load_key(argv[1], NULL)) == NULL)
        return 1;
    long threads = strtol(argv[3], NULL, 10);
    long count = strtol(argv[4], NULL, 10);
    bool ok = true;
    sign_and_print(WARM_UP);
    for (long children = strtol(argv[2], NULL, 10); ok && children > 0; children--) {
        pid_t child = fork();
        if (child == 0)
            _exit(run_threads(threads, count) ? 0 : 1);
        ok = child > 0;
    }
    ok = run_threads(threads, count) && ok;
    for (int status = 0; wait(&status) > 0;)
        ok = ok && status == 0;
    EVP_PKEY_free(hermes);
    return ok ? 0 : 1;
}
