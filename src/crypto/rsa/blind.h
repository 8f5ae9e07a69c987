/*
 * Nodes are asked for the root of x r^e, with a fresh random r, so they learn nothing of a
 * ciphertext or its message. See docs/protocols.md, "Requests".
 */
#pragma once

#include "crypto/rsa/key.h"

/* Appends x r^e, and sets `unblinder` to 1/r. The caller wipes that. */
MUST_USE bool rsa_blind(const struct rsa_key *key, struct span x, struct buffer *blinded,
                        struct fixed_int *unblinder);
/* Appends root / r, in constant time: revealing even a leading zero gives a padding oracle. */
MUST_USE bool rsa_unblind(const struct rsa_key *key, struct span root,
                          const struct fixed_int *unblinder, struct buffer *block);
