/*
 * p11-kit loads the module into programs that have no use for it. Until a C_Initialize finds a key
 * file, the module is dormant: it has no slots, and touches no lock, fork handler or OpenSSL.
 */
#pragma once

#include "pkcs11/token_set.h"

bool is_dormant(void);
/* For good. */
void dormant_wake(void);

CK_RV dormant_initialize(void);
CK_RV dormant_finalize(void);
/* An empty set, which is not to be released, or NULL before C_Initialize. */
struct token_set *dormant_tokens(void);
