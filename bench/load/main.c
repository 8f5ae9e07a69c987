/* The load generator. It prints one JSON object, whose times are in seconds. */
#include "crowd.h"
#include "overload.h"
#include "signer.h"
#include "visitor.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char USAGE[] =
    "usage:\n"
    "  sign KEY_FILE WHOLE_KEY CALLERS ROUNDS SECONDS [PID...]\n"
    "      rounds of signatures, with native ones between; also the CPU time of those processes\n"
    "  burst CALLERS SECONDS KEY_FILE...       callers that all start at once, with no link open\n"
    "  arrive KEY_FILE RATE CALLERS SECONDS    signatures at a fixed rate, however long they take\n"
    "  visit http|imap PORT VISITORS SECONDS    full handshakes with a server on loopback\n"
    "  first KEY_FILE                          what a new process pays up to its first signature\n"
    "  hold KEY_FILE...                        a process signs with each, and stays until SIGTERM\n"
    "  version                                 the OpenSSL in use";

/* The native signatures of a round take this part of its time. */
#define NATIVE_PART 0.15

static double cpu_of(char **pids)
{
    double sum = 0;
    for (; *pids != NULL; pids++) {
        clockid_t clock = 0;
        REQUIRE(clock_getcpuclockid((pid_t)parse_number(*pids), &clock) == 0, "no such process");
        sum += clock_seconds(clock);
    }
    return sum;
}

/* The CPU time of one. The first is left out, since it warms the caches. */
static double time_native(struct signer *native, double seconds)
{
    REQUIRE(signer_sign(native), "the whole key cannot sign");
    unsigned count = 0;
    double ends = wall_seconds() + seconds;
    double cpu = thread_seconds();
    do {
        REQUIRE(signer_sign(native), "the whole key cannot sign");
        count++;
    } while (wall_seconds() < ends);
    return (thread_seconds() - cpu) / count;
}

/* A VM's speed drifts, so each latency is also divided by the native time of its own round. */
static void measure_signing(struct crowd *crowd, EVP_PKEY *whole, unsigned rounds, double seconds,
                            char **pids)
{
    struct signer *native = signer_new(whole);
    struct samples multiples = {0};
    double natives = 0;
    crowd_round(crowd, seconds / 5); /* opens the links and fills the stocks */
    size_t cold_failures = crowd_forget(crowd);
    double watched = cpu_of(pids);
    for (unsigned round = 0; round < rounds; round++) {
        const struct samples *latencies = &crowd->callers[0].latencies;
        size_t before = latencies->count;
        double one = time_native(native, NATIVE_PART * seconds / rounds);
        crowd_round(crowd, (1 - NATIVE_PART) * seconds / rounds);
        natives += one;
        for (size_t i = before; i < latencies->count; i++)
            samples_add(&multiples, latencies->values[i] / one);
    }
    watched = cpu_of(pids) - watched;
    printf("{\"native\": %.9f, \"multiple\": %.4f, \"total_node_cpu\": %.9f, "
           "\"cold_failures\": %zu, ",
           natives / rounds, samples_quantile(&multiples, 0.5), watched, cold_failures);
    crowd_print(crowd);
    puts("}");
    samples_free(&multiples);
    signer_free(native);
}

static void sign(char **words)
{
    EVP_PKEY *key = key_load(words[0]);
    EVP_PKEY *whole = key_load(words[1]);
    struct crowd crowd;
    crowd_start(&crowd, (unsigned)parse_number(words[2]), signer_sign);
    for (unsigned i = 0; i < crowd.size; i++)
        crowd.callers[i].state = signer_new(key);
    measure_signing(&crowd, whole, (unsigned)parse_number(words[3]), parse_number(words[4]),
                    words + 5);
    for (unsigned i = 0; i < crowd.size; i++) {
        struct signer *signer = crowd.callers[i].state;
        REQUIRE(signer->len == 0 || signer_was_right(signer, whole),
                "a signature does not verify under the whole key");
        signer_free(signer);
    }
    crowd_stop(&crowd);
    EVP_PKEY_free(whole);
    EVP_PKEY_free(key);
}

/* It offers what browsers do. A system that prefers P-384 would bury the signature's cost. */
static void visit(char **words)
{
    struct visitor visitor = {SSL_CTX_new(TLS_client_method()), (uint16_t)parse_number(words[1]),
                              strcmp(words[0], "http") == 0};
    REQUIRE(visitor.context != NULL &&
                SSL_CTX_set_min_proto_version(visitor.context, TLS1_3_VERSION) == 1 &&
                SSL_CTX_set1_groups_list(visitor.context, "X25519") == 1 &&
                signal(SIGPIPE, SIG_IGN) != SIG_ERR,
            "cannot set TLS up");
    struct crowd crowd;
    crowd_start(&crowd, (unsigned)parse_number(words[2]), visitor_visit);
    for (unsigned i = 0; i < crowd.size; i++)
        crowd.callers[i].state = &visitor;
    crowd_round(&crowd, parse_number(words[3]));
    printf("{");
    crowd_print(&crowd);
    puts("}");
    crowd_stop(&crowd);
    SSL_CTX_free(visitor.context);
}

static void first(const char *path)
{
    double started = wall_seconds();
    double cpu = thread_seconds();
    EVP_PKEY *key = key_load(path);
    double loaded = wall_seconds();
    struct signer *signer = signer_new(key);
    REQUIRE(signer_sign(signer), "cannot sign");
    double in_all = thread_seconds();
    printf("{\"load\": %.9f, \"sign\": %.9f, \"cpu\": %.9f, \"process_cpu\": %.9f}\n",
           loaded - started, wall_seconds() - loaded, in_all - cpu, in_all);
    signer_free(signer);
    EVP_PKEY_free(key);
}

/* Returns once the child has signed. It keeps its links for as long as this process lives. */
static void start_holder(const char *path)
{
    int signed_once[2];
    char byte = 0;
    REQUIRE(pipe(signed_once) == 0, "cannot make a pipe");
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
                    signer_sign(signer_new(key_load(path))) && write(signed_once[1], &byte, 1) == 1,
                "cannot sign");
        (void)pause();
        _exit(EXIT_SUCCESS);
    }
    (void)close(signed_once[1]);
    REQUIRE(child > 0 && read(signed_once[0], &byte, 1) == 1, "cannot start a client");
    (void)close(signed_once[0]);
}

/* The keys of one process would share its links, so each client is a process. */
static void hold(char **paths)
{
    (void)key_load(paths[0]); /* so that the children share the memory of OpenSSL's set-up */
    for (; *paths != NULL; paths++)
        start_holder(*paths);
    (void)fputs("holding\n", stderr);
    (void)pause();
}

int main(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    if (strcmp(verb, "sign") == 0 && argc >= 7)
        sign(argv + 2);
    else if (strcmp(verb, "burst") == 0 && argc >= 5)
        overload_burst((unsigned)parse_number(argv[2]), parse_number(argv[3]), argv + 4);
    else if (strcmp(verb, "arrive") == 0 && argc == 6)
        overload_arrivals(argv[2], parse_number(argv[3]), (unsigned)parse_number(argv[4]),
                          parse_number(argv[5]));
    else if (strcmp(verb, "visit") == 0 && argc == 6)
        visit(argv + 2);
    else if (strcmp(verb, "first") == 0 && argc == 3)
        first(argv[2]);
    else if (strcmp(verb, "hold") == 0 && argc >= 3)
        hold(argv + 2);
    else if (strcmp(verb, "version") == 0)
        printf("OpenSSL %s\n", OpenSSL_version(OPENSSL_VERSION_STRING));
    else
        give_up(USAGE);
    return EXIT_SUCCESS;
}
