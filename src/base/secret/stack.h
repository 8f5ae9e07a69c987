/* Computing on a stack in secret pages. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Sanitizers make every frame several times larger. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SECRET_STACK_SIZE ((size_t)640 << 10)
#else
#define SECRET_STACK_SIZE ((size_t)256 << 10)
#endif

/*
 * Calls the function on that stack. A thread cannot simply be created there: its control block
 * would be too, and both the kernel's futexes and other threads need to reach that.
 */
MUST_USE bool secret_stack_call(void *stack, void (*function)(void *), void *argument);
