/*
 * Checks ECDSA signatures of one key, for any number of threads. That takes longer than all the
 * rest of a signature, so a P-256 key in heavy use gets a table of its multiples, as G has.
 */
#pragma once

#include "crypto/public_key.h"

#include <stdatomic.h>

/* The table takes 150 KiB, and as long to make as this many checks. */
#define VERIFIER_TABLE_AFTER 256
/* In a process. A key gets one only if it has at least one in this many of all P-256 checks. */
#define VERIFIER_TABLES_MAX 16

struct ec_verifier {
    const struct public_key *key;
    atomic_uint uses;
    atomic_uint run_began;     /* the process's count of checks, before the latest run of uses */
    _Atomic(EC_GROUP *) table; /* the curve, with the public key as its generator */
};

/* The key must outlast it. */
MUST_USE bool ec_verifier_init(struct ec_verifier *verifier, const struct public_key *key);
void ec_verifier_free(struct ec_verifier *verifier);
/* Appends the signature as DER if it verifies. r and s are as long as a scalar. */
MUST_USE enum combined ec_verify_var(struct ec_verifier *verifier, struct span digest,
                                     struct span r, struct span s, struct buffer *der);
