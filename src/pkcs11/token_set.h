/* The tokens that one C_Initialize found in the key directory. A slot's id is its index. */
#pragma once

#include "pkcs11/token.h"

#include <stdatomic.h>

/* A call holds a reference, so that C_Finalize in another thread frees nothing under it. */
struct token_set {
    atomic_uint references;
    size_t count;
    struct token tokens[];
};

/* It needs no network, and leaves out the files that it cannot use. */
CK_RV token_set_load(struct token_set **loaded);
struct token_set *token_set_retain(struct token_set *set);
void token_set_release(struct token_set *set);
