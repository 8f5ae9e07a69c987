#include "dealer/cli/secret_memory.h"

#include "base/secret/heap.h"
#include "base/secret/pages.h"
#include "base/secret/stack.h"

#include <stdlib.h>

/* With the stack, it fits the usual RLIMIT_MEMLOCK of 8 MiB. */
#define HEAP_SIZE ((size_t)7 << 20)

struct secret_call {
    command_function *command;
    const struct arguments *arguments;
    struct error *err;
    int status;
};

static void run(void *context)
{
    struct secret_call *secret_call = context;
    secret_call->status = secret_call->command(secret_call->arguments, secret_call->err);
}

int run_in_secret_memory(command_function *command, const struct arguments *arguments,
                         struct error *err)
{
    struct secret_call secret_call = {command, arguments, err, EXIT_FAILURE};
    (void)secret_pages_allowance();
    void *stack = secret_pages_map(SECRET_STACK_SIZE, false);
    struct heap *heap = heap_new(HEAP_SIZE, HEAP_SPILLING);
    (void)heap_enter(heap);
    (void)heap_lend_to_openssl(true);
    if (stack == NULL || heap == NULL || !secret_stack_call(stack, run, &secret_call))
        error_set(err, ERROR_INTERNAL,
                  "cannot map memory for the key; raise the limit on address space");
    return secret_call.status;
}
