/* Erasing secrets in ways that the compiler cannot leave out. */
#pragma once

#include <stddef.h>

void wipe(void *memory, size_t len);
/*
 * Wipes what functions that have returned left on this thread's stack. No variable names those
 * copies: the dynamic linker, for one, saves every vector register when it binds a symbol.
 */
void wipe_stack(void);
/* The same but quicker, after calls that are known to be shallow. */
void wipe_stack_top(void);
