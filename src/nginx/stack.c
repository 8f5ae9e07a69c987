#include "nginx/stack.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* OpenSSL gives a job 32 KiB, and matching a server_name with PCRE's JIT takes more than that. */
#define STACK_SIZE ((size_t)256 * 1024)
/* A whole number of pages on every processor, and too wide for PCRE's frame to step over. */
#define GUARD_SIZE ((size_t)64 * 1024)

struct stack {
    char *mapping;
    ucontext_t own;
    ucontext_t caller;
    void (*function)(void *argument);
    void *argument;
};

/* makecontext passes no pointers. */
static const struct stack *entering;

static void enter(void)
{
    entering->function(entering->argument);
}

static int prepare(struct stack *stack)
{
    if (mprotect(stack->mapping + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) != 0 ||
        getcontext(&stack->own) != 0)
        return -1;
    stack->own.uc_stack = (stack_t){.ss_sp = stack->mapping + GUARD_SIZE, .ss_size = STACK_SIZE};
    stack->own.uc_link = &stack->caller;
    makecontext(&stack->own, enter, 0);
    return 0;
}

struct stack *stack_new(void)
{
    struct stack *stack = calloc(1, sizeof(*stack));
    if (stack == NULL)
        return NULL;
    stack->mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack->mapping != MAP_FAILED && prepare(stack) == 0)
        return stack;
    stack_free(stack);
    return NULL;
}

void stack_free(struct stack *stack)
{
    if (stack != NULL && stack->mapping != MAP_FAILED)
        (void)munmap(stack->mapping, GUARD_SIZE + STACK_SIZE);
    free(stack);
}

void stack_call(struct stack *stack, void (*function)(void *argument), void *argument)
{
    stack->function = function;
    stack->argument = argument;
    entering = stack;
    (void)swapcontext(&stack->caller, &stack->own);
}
