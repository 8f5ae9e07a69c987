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

/* Whether this process can open no key file. It uses no OpenSSL. */
bool token_set_would_be_empty(void);
/* It needs no network. It leaves out missing, forbidden, malformed and unsupported files. */
CK_RV token_set_load(struct token_set **loaded);
struct token_set *token_set_retain(struct token_set *set);
void token_set_release(struct token_set *set);
