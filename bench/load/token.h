/* Signing through a PKCS#11 module, with the algorithms and inputs of signer.h. */
#ifndef BENCH_TOKEN_H
#define BENCH_TOKEN_H

#include <stdbool.h>

struct token;

/* The module's first token must hold one key pair. */
struct token *token_open(const char *module, const char *pin);
/* Each call signs another digest. */
bool token_sign(void *token);
/* Whether the last signature verifies under the token's public key. */
bool token_was_right(struct token *token);
void token_close(struct token *token);

#endif
