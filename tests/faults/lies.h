/* What the wrappers of a lying signer share. HERMES_FAULT_LIE chooses the lie. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The linker's --wrap dictates the symbols. */
#define WRAP(name)                                                                                 \
    __typeof__(name) honest_##name __asm__("__real_" #name);                                       \
    __typeof__(name) lying_##name __asm__("__wrap_" #name)

static inline bool is_chosen(const char *lie)
{
    const char *chosen = getenv("HERMES_FAULT_LIE");
    return chosen != NULL && strcmp(chosen, lie) == 0;
}

static inline bool tells(const char *lie)
{
    bool told = is_chosen(lie) || is_chosen("everything");
    if (told)
        (void)fputs("tally: lie\n", stderr);
    return told;
}
