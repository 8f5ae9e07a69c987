#include "base/secret/stack.h"

#include "base/wipe.h"

#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define SWITCHING(...) __sanitizer_start_switch_fiber(__VA_ARGS__)
#define SWITCHED(...) __sanitizer_finish_switch_fiber(__VA_ARGS__)
#else
#define SWITCHING(...) ((void)0)
#define SWITCHED(...) ((void)0)
#endif

struct stack_call {
    void (*function)(void *);
    void *argument;
    void *sanitizer_state;
    const void *home_stack;
    size_t home_size;
};

/* makecontext passes only integers. */
static _Thread_local struct stack_call *current;

static void run_call(void)
{
    struct stack_call *call = current;
    SWITCHED(NULL, &call->home_stack, &call->home_size);
    call->function(call->argument);
    wipe_stack();
    SWITCHING(NULL, call->home_stack, call->home_size);
}

/* Not swapcontext, about which the address sanitizer prints a warning in every process. */
static bool go_and_return(ucontext_t *home, const ucontext_t *away)
{
    volatile bool has_left = false;
    if (getcontext(home) != 0)
        return false;
    if (has_left)
        return true;
    has_left = true;
    return setcontext(away) == 0;
}

bool secret_stack_call(void *stack, void (*function)(void *), void *argument)
{
    struct stack_call call = {.function = function, .argument = argument};
    ucontext_t home;
    ucontext_t away;
    if (getcontext(&away) != 0)
        return false;
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SECRET_STACK_SIZE};
    away.uc_link = &home;
    makecontext(&away, run_call, 0);
    current = &call;
    SWITCHING(&call.sanitizer_state, stack, SECRET_STACK_SIZE);
    bool ok = go_and_return(&home, &away);
    SWITCHED(call.sanitizer_state, NULL, NULL);
    current = NULL;
    return ok;
}
