#include "dealer/cli/secret_memory.h"

#include "base/secret/heap.h"
#include "base/secret/pages.h"
#include "base/secret/stack.h"

#include <stdlib.h>

/* With the stack, it fits the usual RLIMIT_MEMLOCK of 8 MiB. */
#define HEAP_SIZE ((size_t)7 << 20)

struct sheltered {
    command_function *command;
    const struct arguments *arguments;
    struct error *err;
    int status;
};

static void run(void *context)
{
    struct sheltered *sheltered = context;
    sheltered->status = sheltered->command(sheltered->arguments, sheltered->err);
}

int shelter_run(command_function *command, const struct arguments *arguments, struct error *err)
{
    struct sheltered sheltered = {command, arguments, err, EXIT_FAILURE};
    (void)secret_pages_allowance();
    void *stack = secret_pages_map(SECRET_STACK_SIZE, false);
    struct heap *heap = heap_new(HEAP_SIZE, HEAP_SPILLING);
    (void)heap_enter(heap);
    (void)heap_lend_to_openssl(true);
    if (stack == NULL || heap == NULL || !secret_stack_call(stack, run, &sheltered))
        error_set(err, ERROR_INTERNAL,
                  "cannot map memory for the key; raise the limit on address space");
    return sheltered.status;
}
