/* Stacks that are large enough for nginx's callbacks, and that fault when they overflow. */
#pragma once

struct stack;

struct stack *stack_new(void);
void stack_free(struct stack *stack);

/* Calls the function on the stack, and returns when it does. A stack serves one call. */
void stack_call(struct stack *stack, void (*function)(void *argument), void *argument);
