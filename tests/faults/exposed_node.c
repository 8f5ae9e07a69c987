/*
 * The real daemon with one flaw, named by HERMES_FAULT_FLAW:
 *
 *     ordinary  it computes on ordinary stacks and heaps
 *     unwiped   it keeps a clear copy of every share
 *     prying    on SIGHUP the network thread reads each stack and heap of the other threads
 *     telltale  it logs the last bytes of each delta, pad, donation, batch of presignatures,
 *               batch key and Ed25519 nonce
 */
#include "aux-daemon/log.h"
#include "base/secret/heap.h"
#include "crypto/ecdsa/presign.h"
#include "crypto/idle_secret.h"
#include "node/runs/run.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Declares real_NAME, and begins the function that the linker's --wrap puts in its place. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type flawed_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                      \
    type flawed_##name(__VA_ARGS__)

static const volatile uint8_t *keyed_pages[1024];
static size_t keyed_count;
static sigjmp_buf before_read;

static bool has_flaw(const char *name)
{
    const char *flaw = getenv("HERMES_FAULT_FLAW");
    return flaw != NULL && strcmp(flaw, name) == 0;
}

WRAP(struct heap *, heap_enter, struct heap *heap)
{
    return real_heap_enter(has_flaw("ordinary") ? ORDINARY_HEAP : heap);
}

WRAP(bool, secret_stack_call, void *stack, void (*function)(void *), void *argument)
{
    if (!has_flaw("ordinary"))
        return real_secret_stack_call(stack, function, argument);
    function(argument);
    return true;
}

WRAP(bool, idle_secret_set, struct idle_secret *sealed, struct span secret)
{
    static struct buffer copies;
    if (has_flaw("unwiped"))
        put_span(&copies, secret);
    return real_idle_secret_set(sealed, secret);
}

#define TOLD_LEN 24

/* Inverted and as text, so that the log's buffers hold nothing that a search would find. */
static void tell(const char *what, struct span secret)
{
    char text[2 * TOLD_LEN + 1];
    if (!has_flaw("telltale") || secret.len < TOLD_LEN)
        return;
    for (size_t i = 0; i < TOLD_LEN; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", secret.data[secret.len - TOLD_LEN + i] ^ 0xffU);
    (void)fprintf(stderr, "told %s %s\n", what, text);
}

WRAP(void, run_send, struct node *node, struct run *run, node_set receivers, unsigned round,
     struct span payload)
{
    if (run->descriptor.kind == RUN_HEAL)
        tell("heal", payload);
    else if (run->descriptor.kind == RUN_RESHARE && round == 1)
        tell("delta", payload);
    real_run_send(node, run, receivers, round, payload);
}

WRAP(bool, presign_finish, struct presigning *state, const struct span in[static NODE_SLOTS],
     struct buffer *presignatures, struct error *err)
{
    bool ok = real_presign_finish(state, in, presignatures, err);
    tell("presignature", buffer_span(presignatures));
    return ok;
}

WRAP(void, idle_row_cipher, const uint8_t key[static IDLE_KEY_LEN], uint64_t number, struct span in,
     uint8_t *out)
{
    if (number == 0)
        tell("batch-key", (struct span){key, IDLE_KEY_LEN});
    real_idle_row_cipher(key, number, in, out);
}

WRAP(bool, frost_commit, const struct frost_nonce *fresh, const uint8_t share[static ED25519_LEN],
     struct frost_nonce *nonce, struct frost_commitment *commitment)
{
    bool ok = real_frost_commit(fresh, share, nonce, commitment);
    tell("nonce", SPAN_OF(nonce->hiding));
    tell("nonce", SPAN_OF(nonce->binding));
    return ok;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    if (info->si_code != SEGV_PKUERR)
        abort();
    siglongjmp(before_read, 1);
}

static void *remember(void *pages, bool keyed)
{
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};

    if (keyed && has_flaw("prying") && sigaction(SIGSEGV, &action, NULL) == 0)
        keyed_pages[keyed_count++] = pages;
    return pages;
}

WRAP(void *, secret_pages_map, size_t size, bool keyed)
{
    return remember(real_secret_pages_map(size, keyed), keyed);
}

/* A page that is pried into must be committed. */
WRAP(void *, secret_pages_reserve, size_t size, bool keyed)
{
    return has_flaw("prying") ? remember(real_secret_pages_map(size, keyed), keyed)
                              : real_secret_pages_reserve(size, keyed);
}

__attribute__((no_sanitize("address"))) static bool can_read(const volatile uint8_t *byte)
{
    if (sigsetjmp(before_read, 0) != 0)
        return false;
    (void)*byte;
    return true;
}

WRAP(void, audit_reopen, void)
{
    size_t read = 0;
    for (size_t i = 0; i < keyed_count; i++)
        read += can_read(keyed_pages[i]);
    log_line(LOG_LEVEL_EVENT, "pried into %zu of %zu", read, keyed_count);
    real_audit_reopen();
}
