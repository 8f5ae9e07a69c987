/* The attributes of a token's keys and certificates. */
#pragma once

#include "pkcs11/token.h"

#include <openssl/x509.h>

/* `certificates` may be NULL. It fails only for lack of memory. */
MUST_USE bool token_make_objects(struct token *token, const STACK_OF(X509) * certificates);
void token_free_objects(struct token *token);
